/* A running powermetrics, for the clocks of a Mac where IOReport has none. It needs root. */
#pragma once

#include <uv.h>

#include "core/base/error.h"
#include "core/events/batch.h"

struct powermetrics_run;

struct powermetrics_hooks {
    void *context;

    /* Takes over core and system readings that end now. */
    void (*readings)(void *context, struct batch *batch);

    /* The last call. `error` is NULL after a stop. */
    void (*ended)(void *context, const struct error *error);
};

/* `root` stands before the program's path. Returns NULL with an error, and then calls no hook. */
struct powermetrics_run *powermetrics_start(uv_loop_t *loop, const char *root, int64_t interval_ns,
                                            const struct powermetrics_hooks *hooks,
                                            struct error *error);

void powermetrics_stop(struct powermetrics_run *run);
