/* In place of elf.c on a Mac, where nothing runs from an ELF file. */
#include "collectors/symbols/binary.h"

static bool identify(struct byte_range file, const struct mapping_event *mapping,
                     struct binary_identity *identity)
{
    (void)file, (void)mapping, (void)identity;
    return false;
}

const struct binary_format elf_format = {identify, NULL};

struct byte_range elf_vdso(void)
{
    return (struct byte_range){0};
}
