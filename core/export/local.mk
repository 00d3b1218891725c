libxctop_a_SOURCES += \
	%D%/callgrind.c \
	%D%/exports.c %D%/exports.h \
	%D%/folded.c \
	%D%/pprof.c %D%/pprof_fields.h \
	%D%/speedscope.c \
	%D%/stack_list.c %D%/stack_list.h \
	%D%/svg.c
