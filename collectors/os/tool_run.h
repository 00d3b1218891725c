/* One run of a tool that may hang: a child with a watchdog, whose messages are kept. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "core/base/error.h"

struct call;

struct call_result {
    int status;
    int signal;       /* 0 if it exited */
    bool hung;        /* the watchdog ended it */
    const char *text; /* the latest of what it wrote to either stream; lent */
};

struct call_options {
    const char *const *argv; /* ends in NULL */
    void *context;

    /* Optional. Comes after any output, and ten times a second. */
    void (*poll)(void *context, const char *text);

    /* Comes once. The call is then gone. */
    void (*ended)(void *context, const struct call_result *result);
};

/* When a call counts as hung. Zeroed, it never does. */
struct call_watch {
    int64_t patience_ns;
    const char *path; /* if this grows or the tool computes, patience starts anew; outlives it */
    int64_t limit_ns; /* but not past this */
};

/* Returns NULL with an error if it cannot be started; no callback is then made. */
struct call *call_start(uv_loop_t *loop, const struct call_options *options, struct error *error);

/* Replaces the watch, counting from now. */
void call_watch(struct call *call, struct call_watch watch);

void call_interrupt(struct call *call);

/* Ends it, by force if it has not gone in half a second. */
void call_abort(struct call *call);

/* Whether the program, a path or a name to look up in PATH, can be run. */
bool call_can_run(const char *program);

/* Sets "WHAT hung", "WHAT crashed" or "WHAT failed", with the tool's own words. Returns -1. */
int call_explain(const struct call_result *result, const char *what, struct error *error);
