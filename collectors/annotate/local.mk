libxctop_a_SOURCES += \
	%D%/answer.c \
	%D%/build.c \
	%D%/code.c %D%/code.h \
	%D%/helper.c \
	%D%/lines.c \
	%D%/lookup.c %D%/lookup.h \
	%D%/objdump.c \
	%D%/query.c %D%/query.h \
	%D%/sources.c \
	%D%/steps.h \
	%D%/tool.c %D%/tool.h
