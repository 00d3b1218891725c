libxctop_a_SOURCES += \
	%D%/destination.c %D%/destination.h \
	%D%/output.c %D%/output.h \
	%D%/writer.c %D%/writer.h
