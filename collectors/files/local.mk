libxctop_a_SOURCES += \
	%D%/destination.c %D%/destination.h \
	%D%/file_source.c \
	%D%/intake.c %D%/intake.h \
	%D%/output.c %D%/output.h \
	%D%/spool.c %D%/spool.h

UNIT_TESTS += \
	tests/unit/test_files
