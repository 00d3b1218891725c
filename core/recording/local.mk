libxctop_a_SOURCES += \
	%D%/decoder.c %D%/decoder.h \
	%D%/encoder.c \
	%D%/reader.c \
	%D%/recording.h

UNIT_TESTS += tests/unit/core/recording/test_recording
