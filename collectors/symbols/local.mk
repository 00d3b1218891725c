libxctop_a_SOURCES += \
	%D%/background.c %D%/background.h \
	%D%/binary.c %D%/binary.h \
	%D%/binding.c %D%/binding.h \
	%D%/demangle.c %D%/demangle.h \
	%D%/dsym.c %D%/dsym.h \
	%D%/extent.c %D%/extent.h \
	%D%/functions.c %D%/functions.h \
	%D%/inspector.h \
	%D%/kallsyms.c %D%/kallsyms.h \
	%D%/kernel.c %D%/kernel.h \
	%D%/libproc.c \
	%D%/library.c %D%/library.h \
	%D%/macho.c %D%/macho.h \
	%D%/macho_functions.c \
	%D%/namer.c %D%/namer.h \
	%D%/places.c %D%/places.h \
	%D%/procfs.c \
	%D%/shared_cache.c %D%/shared_cache.h \
	%D%/slow_files.c %D%/slow_files.h \
	%D%/space.c %D%/space.h \
	%D%/tasks.c %D%/tasks.h

if DARWIN
libxctop_a_SOURCES += %D%/elf_none.c
else
libxctop_a_SOURCES += %D%/elf.c
endif

UNIT_TESTS += \
	tests/unit/test_demangle \
	tests/unit/test_namer \
	tests/unit/test_namer_elf \
	tests/unit/test_namer_exec \
	tests/unit/test_namer_macho
