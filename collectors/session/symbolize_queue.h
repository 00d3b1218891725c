/* Takes batches through the namer on a thread of its own, and hands them back in order. */
#pragma once

#include <uv.h>

#include "collectors/request.h"
#include "core/events/batch.h"

enum {
    PIPELINE_FULL_BYTES = 4 << 20,      /* a source that can wait does so from here on */
    PIPELINE_OVERFLOW_BYTES = 32 << 20, /* and from here on, samples become EVENT_LOSS */
};

struct pipeline;

/* `take` is lent each named batch on the loop's thread. The request outlives the pipeline. */
struct pipeline *pipeline_new(uv_loop_t *loop, const struct request *request,
                              void (*take)(void *context, const struct batch *batch),
                              void *context);

/* Takes the batch over. What is added in one turn of the loop is never parted by an overflow. */
void pipeline_add(struct pipeline *pipeline, struct batch *batch);

bool pipeline_is_full(const struct pipeline *pipeline);
bool pipeline_is_empty(const struct pipeline *pipeline);

/* For a quick exit: turns the samples that still wait for the namer into EVENT_LOSS. */
void pipeline_hurry(struct pipeline *pipeline);

/* The pipeline must be empty. It frees itself as its handle closes. */
void pipeline_close(struct pipeline *pipeline);
