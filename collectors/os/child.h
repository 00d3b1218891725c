/*
 * Another program, run by argument vector in a process group of its own, with /dev/null for its
 * standard input, so that it neither sees the terminal's Ctrl-C nor waits on a prompt.
 */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "core/base/error.h"

struct child;

enum child_stream {
    CHILD_STDOUT,
    CHILD_STDERR,
};

struct child_options {
    const char *const *argv;              /* ends in NULL; argv[0] is looked up in PATH */
    bool as_invoking_user;                /* under sudo, give up root and root's groups first */
    const char *const *extra_environment; /* K=V beside our own, ending in NULL; may be NULL */
    int input;                            /* a descriptor above 0, to read in place of /dev/null */
    const bool *full; /* while set, its output is left unread, so it waits; may be NULL */
    void *context;

    /* The bytes are lent. May be NULL. */
    void (*output)(void *context, enum child_stream stream, const char *bytes, size_t size);

    /*
     * Comes once, after all output. `signal` is 0 if it exited. The child is then
     * gone, and what its descendants still write is not read.
     */
    void (*exited)(void *context, int status, int signal);
};

/* Returns NULL with an error if it cannot be started; no callback is then made. */
struct child *child_start(uv_loop_t *loop, const struct child_options *options,
                          struct error *error);

int child_pid(const struct child *child);

/* Signals its whole process group. */
void child_signal(struct child *child, int signal);

/* Returns 0 if the file can be executed, or else an errno value. */
int child_check_runnable(const char *path);

/* The file that a shell would run for this path or name, for the caller to free; or NULL. */
char *child_find_program(const char *name);
