libxctop_a_SOURCES += \
	%D%/aim.c %D%/aim.h \
	%D%/anchor.c %D%/anchor.h \
	%D%/attributes.c %D%/attributes.h \
	%D%/bundle.c \
	%D%/cell_type.c %D%/cell_type.h \
	%D%/cells.c %D%/cells.h \
	%D%/devices.c %D%/devices.h \
	%D%/export.c %D%/export.h \
	%D%/exporter.c %D%/exporter.h \
	%D%/janitor.c %D%/janitor.h \
	%D%/leak.c %D%/leak.h \
	%D%/marker_rows.c \
	%D%/messages.c %D%/messages.h \
	%D%/policy.h \
	%D%/program.c %D%/program.h \
	%D%/reader.c \
	%D%/recorder.c %D%/recorder.h \
	%D%/rows.c %D%/rows.h \
	%D%/schedule.c %D%/schedule.h \
	%D%/setbacks.c \
	%D%/source.c \
	%D%/stacks.c %D%/stacks.h

UNIT_TESTS += \
	tests/unit/test_xctrace_anchor \
	tests/unit/test_xctrace_disk \
	tests/unit/test_xctrace_reader \
	tests/unit/test_xctrace_source
