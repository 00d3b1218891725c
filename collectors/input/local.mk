libxctop_a_SOURCES += \
	%D%/detect.c %D%/detect.h \
	%D%/file_source.c

UNIT_TESTS += tests/unit/collectors/input/test_files
