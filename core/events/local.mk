libxctop_a_SOURCES += \
	%D%/batch.c %D%/batch.h \
	%D%/event.h \
	%D%/reader.h
