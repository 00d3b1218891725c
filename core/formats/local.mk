libxctop_a_SOURCES += \
	%D%/callgrind.c \
	%D%/exports.h \
	%D%/folded.c \
	%D%/playback.c %D%/playback.h \
	%D%/pprof.c \
	%D%/recorder.c \
	%D%/recording.h \
	%D%/recording_reader.c \
	%D%/speedscope.c \
	%D%/stack_list.c %D%/stack_list.h \
	%D%/svg.c \
	%D%/wire.h

UNIT_TESTS += \
	tests/unit/test_recording
