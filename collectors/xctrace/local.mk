libxctop_a_SOURCES += \
	%D%/anchor.c %D%/anchor.h \
	%D%/attributes.c %D%/attributes.h \
	%D%/bundle.c \
	%D%/cell_type.c %D%/cell_type.h \
	%D%/cells.c %D%/cells.h \
	%D%/cleanup.c %D%/cleanup.h \
	%D%/devices.c %D%/devices.h \
	%D%/export_command.c %D%/export_command.h \
	%D%/messages.c %D%/messages.h \
	%D%/options.h \
	%D%/plan.c %D%/plan.h \
	%D%/policy.h \
	%D%/program.c %D%/program.h \
	%D%/reader.c \
	%D%/record_command.c %D%/record_command.h \
	%D%/retry.c %D%/retry.h \
	%D%/rows.c %D%/rows.h \
	%D%/schedule.c %D%/schedule.h \
	%D%/source.c \
	%D%/stacks.c %D%/stacks.h \
	%D%/stray_ktrace.c %D%/stray_ktrace.h \
	%D%/xml_parser.c %D%/xml_parser.h

UNIT_TESTS += \
	tests/unit/collectors/xctrace/test_xctrace_anchor \
	tests/unit/collectors/xctrace/test_xctrace_disk \
	tests/unit/collectors/xctrace/test_xctrace_reader \
	tests/unit/collectors/xctrace/test_xctrace_source
