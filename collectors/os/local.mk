libxctop_a_SOURCES += \
	%D%/os.h

if DARWIN
libxctop_a_SOURCES += %D%/darwin.c
else
libxctop_a_SOURCES += %D%/linux.c
endif
