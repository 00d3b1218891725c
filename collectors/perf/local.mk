if DARWIN
libxctop_a_SOURCES += %D%/absent.c
else
libxctop_a_SOURCES += \
	%D%/counters.c %D%/counters.h \
	%D%/decoder.c %D%/decoder.h \
	%D%/event.c %D%/event.h \
	%D%/records.h \
	%D%/ring.c %D%/ring.h \
	%D%/source.c \
	%D%/target.c %D%/target.h \
	%D%/threads.c %D%/threads.h
endif

UNIT_TESTS += tests/unit/collectors/perf/test_perf_decoder
