libxctop_a_SOURCES += \
	%D%/batch_copier.c %D%/batch_copier.h \
	%D%/branches.c %D%/branches.h \
	%D%/callers.c %D%/callers.h \
	%D%/calltree.c %D%/calltree.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/deadlocks.c %D%/deadlocks.h \
	%D%/flame.c %D%/flame.h \
	%D%/inlining.c %D%/inlining.h \
	%D%/profile.c %D%/profile.h \
	%D%/table.c %D%/table.h \
	%D%/thread_times.c %D%/thread_times.h \
	%D%/thread_tree.c %D%/thread_tree.h \
	%D%/trend.c %D%/trend.h \
	%D%/wait_text.c %D%/wait_text.h \
	%D%/waits.c %D%/waits.h

UNIT_TESTS += \
	tests/unit/core/profile/test_calltree \
	tests/unit/core/profile/test_inlining \
	tests/unit/core/profile/test_table
