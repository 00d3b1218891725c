libxctop_a_SOURCES += \
	%D%/cadence.c %D%/cadence.h \
	%D%/feed.c %D%/feed.h \
	%D%/feed_source.c \
	%D%/hud.c %D%/hud.h \
	%D%/hud_source.c

UNIT_TESTS += tests/unit/collectors/frames/test_frame_lines

FUZZERS += tests/fuzz/fuzz_frame_lines
tests_fuzz_fuzz_frame_lines_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_frame_lines_LDFLAGS = -fsanitize=fuzzer
