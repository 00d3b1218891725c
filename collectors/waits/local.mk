libxctop_a_SOURCES += %D%/tracker.c %D%/tracker.h

UNIT_TESTS += tests/unit/collectors/waits/test_tracker
