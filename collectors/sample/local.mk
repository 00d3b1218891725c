libxctop_a_SOURCES += \
	%D%/graph.c %D%/graph.h \
	%D%/lines.c %D%/lines.h \
	%D%/paths.c %D%/paths.h \
	%D%/reader.c \
	%D%/source.c

UNIT_TESTS += \
	tests/unit/collectors/sample/test_sample_paths \
	tests/unit/collectors/sample/test_sample_reader
