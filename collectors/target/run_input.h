/*
 * The standard input of a launched command, which is the same for each of its runs. A file is
 * rewound. A pipe is copied to a nameless temporary file as the runs read it, never ahead of them,
 * so one that stays open or never ends holds nothing up.
 */
#pragma once

#include "core/base/error.h"

struct run_input;

/* `path` is that of --target-stdin, or NULL; it is borrowed. */
struct run_input *run_input_open(const char *path, unsigned runs, struct error *error);

/* The file that the command opens for itself, once it has given up root; or "". */
const char *run_input_redirection(const struct run_input *input);

/* Once the last run is over: a descriptor for the next, which the caller closes; 0 for none. */
int run_input_next(struct run_input *input, struct error *error);

/* Fails once a run has been given less than there was. */
int run_input_check(const struct run_input *input, struct error *error);

void run_input_free(struct run_input *input);
