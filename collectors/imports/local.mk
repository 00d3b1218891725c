libxctop_a_SOURCES += \
	%D%/folded.c \
	%D%/import.c %D%/import.h \
	%D%/pprof.c \
	%D%/protobuf.c %D%/protobuf.h
