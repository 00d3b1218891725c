if DARWIN
libxctop_a_SOURCES += %D%/absent.c
else
libxctop_a_SOURCES += \
	%D%/counters.c %D%/counters.h \
	%D%/decoder.c %D%/decoder.h \
	%D%/records.h \
	%D%/ring.c %D%/ring.h \
	%D%/roster.c %D%/roster.h \
	%D%/source.c \
	%D%/target.c %D%/target.h \
	%D%/trigger.c %D%/trigger.h
endif

UNIT_TESTS += \
	tests/unit/test_perf_decoder
