libxctop_a_SOURCES += \
	%D%/apple.c %D%/apple.h \
	%D%/chip.c %D%/chip.h \
	%D%/cpu_source.c %D%/cpu_source.h \
	%D%/gauge.c %D%/gauge.h \
	%D%/ioreport.c %D%/ioreport.h \
	%D%/linux_gauge.c \
	%D%/mac_gauge.c \
	%D%/plist.c %D%/plist.h \
	%D%/powermetrics.c %D%/powermetrics.h \
	%D%/powermetrics_reader.c \
	%D%/registry.c %D%/registry.h \
	%D%/steps.c %D%/steps.h

UNIT_TESTS += \
	tests/unit/collectors/cpu/test_chips \
	tests/unit/collectors/cpu/test_cpu_source \
	tests/unit/collectors/cpu/test_ioreport \
	tests/unit/collectors/cpu/test_powermetrics
