libxctop_a_SOURCES += \
	%D%/doctor.c \
	%D%/findings.c %D%/findings.h \
	%D%/judge.c %D%/judge.h \
	%D%/machine.c %D%/machine.h \
	%D%/names.c %D%/names.h \
	%D%/trial.c %D%/trial.h

UNIT_TESTS += \
	tests/unit/test_doctor
