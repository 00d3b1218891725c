libxctop_a_SOURCES += \
	%D%/headline.c %D%/headline.h \
	%D%/json.c \
	%D%/report.c %D%/report.h \
	%D%/reporter.c %D%/reporter.h \
	%D%/text.c
