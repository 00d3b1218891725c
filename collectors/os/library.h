/* Finds the functions of a library of Apple's that has no public header. */
#pragma once

#include "collectors/os/os.h"

struct library_call {
    const char *name;
    size_t offset; /* of its pointer in the table */
};

/* Fills in `table`. Returns NULL, or what is missing: `path` itself, or a function's name. */
const char *library_bind(const struct xnu *xnu, const char *path, const struct library_call *calls,
                         size_t count, void *table);
