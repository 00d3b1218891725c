libxctop_a_SOURCES += \
	%D%/annotate.c \
	%D%/browser.c %D%/browser.h \
	%D%/cells.c %D%/cells.h \
	%D%/flame.c \
	%D%/frames.c \
	%D%/output.c \
	%D%/symbol.c \
	%D%/threads.c \
	%D%/top.c \
	%D%/tree.c \
	%D%/verdict.c %D%/verdict.h \
	%D%/view.h \
	%D%/view_context.h

UNIT_TESTS += tests/unit/tui/views/test_views
