libxctop_a_SOURCES += \
	%D%/attach.c \
	%D%/command.c %D%/command.h \
	%D%/env_file.c %D%/env_file.h \
	%D%/launch.c \
	%D%/launch_helper.c \
	%D%/program.c %D%/program.h \
	%D%/run_input.c %D%/run_input.h \
	%D%/target.h

UNIT_TESTS += tests/unit/collectors/target/test_env_file
