libxctop_a_SOURCES += \
	%D%/explain.c %D%/explain.h \
	%D%/explain_text.c \
	%D%/frame_summary.c %D%/frame_summary.h \
	%D%/frame_waits.c %D%/frame_waits.h \
	%D%/marker_groups.c %D%/marker_groups.h \
	%D%/suspects.c %D%/suspects.h \
	%D%/usage.c %D%/usage.h

UNIT_TESTS += tests/unit/core/hitches/test_explain
