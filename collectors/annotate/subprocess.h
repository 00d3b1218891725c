/* Runs a program to its end. It stays in the helper's process group, and so dies with it. */
#pragma once

#include <stdio.h>

#include "core/base/buffer.h"
#include "core/base/error.h"

/*
 * `input` is read from its start, and may be NULL. `output` is replaced. If the program is not
 * installed it fails without touching `error`, so that an earlier tool's failure is what is shown.
 */
int subprocess_run(const char *const *argv, FILE *input, struct buffer *output,
                   struct error *error);

/* Cuts the next line off text that it may change. Returns NULL at the end. */
char *subprocess_next_line(char **text);
