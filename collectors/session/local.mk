libxctop_a_SOURCES += \
	%D%/attach.c \
	%D%/choice.c %D%/choice.h \
	%D%/command.c %D%/command.h \
	%D%/crew.c %D%/crew.h \
	%D%/env_file.c %D%/env_file.h \
	%D%/journal.c %D%/journal.h \
	%D%/launch.c \
	%D%/launch_helper.c \
	%D%/pipeline.c %D%/pipeline.h \
	%D%/program.c %D%/program.h \
	%D%/session.c %D%/session.h \
	%D%/silence.c %D%/silence.h \
	%D%/target.h \
	%D%/workload.c %D%/workload.h

UNIT_TESTS += \
	tests/unit/test_env_file \
	tests/unit/test_pipeline \
	tests/unit/test_session

tests_unit_test_session_SOURCES = tests/unit/test_session.c \
	tests/standins/scripted_sources.c tests/standins/scripted_sources.h
