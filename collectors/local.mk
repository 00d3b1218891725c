libxctop_a_SOURCES += \
	%D%/helpers.h \
	%D%/readers.h \
	%D%/request.h \
	%D%/source.h \
	%D%/session/source_table.c %D%/session/source_table.h
