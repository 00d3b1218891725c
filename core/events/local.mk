libxctop_a_SOURCES += \
	%D%/batch.c %D%/batch.h \
	%D%/event.h \
	%D%/image_owner.c \
	%D%/reader.h \
	%D%/wait_class.c %D%/wait_class.h

UNIT_TESTS += \
	tests/unit/core/events/test_image_owner \
	tests/unit/core/events/test_wait_class
