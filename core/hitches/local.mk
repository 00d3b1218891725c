libxctop_a_SOURCES += \
	%D%/explain.c %D%/explain.h \
	%D%/explain_text.c \
	%D%/frame_summary.c %D%/frame_summary.h \
	%D%/suspects.c %D%/suspects.h

UNIT_TESTS += tests/unit/core/hitches/test_explain
