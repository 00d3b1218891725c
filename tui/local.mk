libxctop_a_SOURCES += \
	%D%/actions.c %D%/actions.h \
	%D%/baseline.c %D%/baseline.h \
	%D%/canvas.c %D%/canvas.h \
	%D%/cursor.c %D%/cursor.h \
	%D%/doctor.h \
	%D%/headline.c %D%/headline.h \
	%D%/message.c %D%/message.h \
	%D%/option_table.c %D%/option_table.h \
	%D%/options.c %D%/options.h \
	%D%/scene.h \
	%D%/watch.c %D%/watch.h \
	%D%/xctop.c %D%/xctop.h
