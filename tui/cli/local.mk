libxctop_a_SOURCES += \
	%D%/app.c %D%/app.h \
	%D%/app_output.c \
	%D%/baseline.c %D%/baseline.h \
	%D%/busy_work.h \
	%D%/demo.c %D%/demo.h \
	%D%/exec_chain.c %D%/exec_chain.h \
	%D%/known_waits.c %D%/known_waits.h \
	%D%/message.c %D%/message.h \
	%D%/option_rules.c %D%/option_rules.h \
	%D%/option_table.c %D%/option_table.h \
	%D%/options.c %D%/options.h \
	%D%/xctop.c %D%/xctop.h
