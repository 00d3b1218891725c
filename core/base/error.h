/*
 * The one error convention: a function that can fail returns a negative number or NULL, and fills
 * the caller's struct error with text that names the cause and the fix.
 */
#pragma once

#include "core/base/alloc.h"

struct error {
    char text[2048]; /* no "xctop: " before it and no newline after it; may quote foreign text */
};

/* Returns -1, so that `return error_set(...)` fails a function. Arguments may alias the text. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
