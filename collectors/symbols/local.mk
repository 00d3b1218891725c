libxctop_a_SOURCES += \
	%D%/address_cache.c %D%/address_cache.h \
	%D%/address_space.c %D%/address_space.h \
	%D%/binary.c %D%/binary.h \
	%D%/byte_range.c %D%/byte_range.h \
	%D%/demangle.c %D%/demangle.h \
	%D%/image_cache.c %D%/image_cache.h \
	%D%/jit/jit.c %D%/jit/jit.h \
	%D%/jit/perf_map.c %D%/jit/perf_map.h \
	%D%/kallsyms.c %D%/kallsyms.h \
	%D%/kernel.c %D%/kernel.h \
	%D%/libproc.c \
	%D%/macho/dsym.c %D%/macho/dsym.h \
	%D%/macho/macho.c %D%/macho/macho.h \
	%D%/macho/macho_symtab.c \
	%D%/macho/shared_cache.c %D%/macho/shared_cache.h \
	%D%/process_info.h \
	%D%/procfs.c \
	%D%/sample_frames.c %D%/sample_frames.h \
	%D%/slow_files.c %D%/slow_files.h \
	%D%/symbolizer.c %D%/symbolizer.h \
	%D%/symtab.c %D%/symtab.h \
	%D%/tasks.c %D%/tasks.h \
	%D%/unwind.c %D%/unwind.h \
	%D%/unwind_table.h

if DARWIN
libxctop_a_SOURCES += %D%/elf/elf_none.c
else
libxctop_a_SOURCES += %D%/elf/eh_frame.c %D%/elf/elf.c
endif

UNIT_TESTS += \
	tests/unit/collectors/symbols/test_demangle \
	tests/unit/collectors/symbols/test_symbolizer \
	tests/unit/collectors/symbols/test_perf_map \
	tests/unit/collectors/symbols/test_symbolizer_elf \
	tests/unit/collectors/symbols/test_symbolizer_exec \
	tests/unit/collectors/symbols/test_symbolizer_macho \
	tests/unit/collectors/symbols/test_unwind

FUZZERS += tests/fuzz/fuzz_macho tests/fuzz/fuzz_shared_cache
tests_fuzz_fuzz_macho_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_macho_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_shared_cache_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_shared_cache_LDFLAGS = -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_perf_map
tests_fuzz_fuzz_perf_map_LDADD = $(XCTOP_LIBS)
tests_fuzz_fuzz_perf_map_LDFLAGS = -fsanitize=fuzzer
