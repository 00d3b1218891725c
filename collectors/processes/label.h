/* What is shown and kept of a process's arguments. */
#pragma once

#include "core/base/buffer.h"

enum {
    COMMAND_LIMIT = 4096, /* bytes; a longer one ends in "..." */
};

/* The caller frees both. They are NULL if there are no arguments. */
struct command_text {
    char *label; /* "clang parser.c". Files keep it, so it takes only what is known to be a name */
    char *command; /* the arguments joined by spaces, with their secrets masked */
};

/* Each argument ends in a NUL. `name` is the kernel's for the process. */
struct command_text command_text_of(const char *name, const struct buffer *arguments);
