libxctop_a_SOURCES += \
	%D%/cadence.c %D%/cadence.h \
	%D%/feed.c %D%/feed.h \
	%D%/feed_source.c \
	%D%/hud.c %D%/hud.h \
	%D%/hud_source.c

UNIT_TESTS += tests/unit/collectors/frames/test_frame_lines
