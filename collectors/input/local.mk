libxctop_a_SOURCES += \
	%D%/detect.c %D%/detect.h \
	%D%/file_source.c \
	%D%/foreign_format.c %D%/foreign_format.h

UNIT_TESTS += tests/unit/collectors/input/test_files

FUZZERS += tests/fuzz/fuzz_reader
tests_fuzz_fuzz_reader_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_reader_LDFLAGS = -fsanitize=fuzzer
