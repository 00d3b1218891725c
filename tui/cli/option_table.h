/* Every option once. The parser, --help, the man page and the completions all come from here. */
#pragma once

#include <stdio.h>

#include "tui/cli/options.h"

struct option_spec {
    char letter; /* 0 if it has none */
    const char *name;
    const char *value_name; /* NULL for a flag; lower-case words between bars are the choices */

    /* Stores the value at `offset` in struct options. Returns NULL, or what it should have been. */
    const char *(*store)(void *field, const char *value);
    size_t offset;

    const char *help; /* an entry with nothing else is a heading */
};

/* Ends in an entry without help. */
extern const struct option_spec option_table[];

void option_table_print_help(FILE *out);
