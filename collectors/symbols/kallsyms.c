#include "collectors/symbols/kallsyms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum {
    LARGEST_FUNCTION = 64 * 1024, /* the list gives no sizes */
    LINE_SIZE = 1024,             /* the kernel's names are under 512 bytes */
    READ_SIZE = 64 * 1024,        /* stdio would ask for 1 KB at a time */
};

/* Modules lie within 2 GiB of the kernel, on either side, so that calls can reach. */
#define REACH (UINT64_C(1) << 31)

/* The padding before each function, and markers of a section's edge. */
static bool is_no_function(const char *name)
{
    return name[0] == '_' &&
           (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
            text_ends_with(name, "text_start") || text_ends_with(name, "text_end"));
}

/* "ADDRESS TYPE NAME\t[MODULE]". Returns the name if the line is a function's. */
static const char *parse_line(char *line, uint64_t *address)
{
    char *rest;
    *address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return NULL;
    char *name = rest + 3;
    name[strcspn(name, "\t\n")] = '\0';
    return is_no_function(name) ? NULL : name;
}

struct symtab *kallsyms_load(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char line[LINE_SIZE], *block = xmalloc(READ_SIZE);
    setvbuf(file, block, _IOFBF, READ_SIZE);
    struct symtab *table = NULL;
    while (fgets(line, sizeof line, file)) {
        uint64_t address;
        const char *name = parse_line(line, &address);
        if (!name)
            continue;
        if (!table && address == 0) /* without the right to know, every address is 0 */
            break;
        if (!table)
            table = symtab_new(address - REACH);
        symtab_add_named(
            table, (struct symtab_function){.start = address, .size = LARGEST_FUNCTION}, name);
    }
    fclose(file);
    free(block);
    if (table)
        symtab_finish(table);
    return table;
}
