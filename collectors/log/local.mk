libxctop_a_SOURCES += \
	%D%/app_signposts.c %D%/app_signposts.h \
	%D%/appkit.c %D%/appkit.h \
	%D%/signpost.c %D%/signpost.h \
	%D%/source.c %D%/source.h \
	%D%/stream.c %D%/stream.h \
	%D%/window_server.c %D%/window_server.h

UNIT_TESTS += tests/unit/collectors/log/test_log_stream

FUZZERS += tests/fuzz/fuzz_log_stream
tests_fuzz_fuzz_log_stream_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_log_stream_LDFLAGS = -fsanitize=fuzzer
