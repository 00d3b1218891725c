libxctop_a_SOURCES += \
	%D%/call.c %D%/call.h \
	%D%/child.c %D%/child.h \
	%D%/errand.c %D%/errand.h \
	%D%/helpers.h \
	%D%/process.c %D%/process.h \
	%D%/readers.h \
	%D%/relay.c %D%/relay.h \
	%D%/request.h \
	%D%/scratch.c %D%/scratch.h \
	%D%/source.h \
	%D%/user.c %D%/user.h \
	%D%/worker.c %D%/worker.h

UNIT_TESTS += \
	tests/unit/test_child
