libxctop_a_SOURCES += \
	%D%/lazy.c \
	%D%/open_waits.c \
	%D%/scheduler.c \
	%D%/stackshot.c %D%/stackshot.h \
	%D%/stackshot_taker.c %D%/stackshot_taker.h \
	%D%/threads.c %D%/threads.h

UNIT_TESTS += \
	tests/unit/collectors/kperf/waits/test_kperf_waits \
	tests/unit/collectors/kperf/waits/test_stackshot

FUZZERS += tests/fuzz/fuzz_stackshot
tests_fuzz_fuzz_stackshot_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_stackshot_LDFLAGS = -fsanitize=fuzzer
