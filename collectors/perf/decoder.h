/* Turns the records of all CPUs into one stream of events, in the order of time. */
#pragma once

#include "collectors/perf/ring.h"
#include "collectors/perf/threads.h"

/* Zeroed, it takes every process. */
struct perf_decoder {
    int only_pid;
    bool may_have_duplicates; /* threads have counters of their own: see perf_threads_accepts() */
    struct perf_threads threads;

    struct pending_record *pending;
    size_t pending_capacity;
};

/* Moves the records from before `until_ns` into the batch, and leaves later ones in their rings. */
void perf_decoder_drain(struct perf_decoder *decoder, struct ring *rings, size_t ring_count,
                        int64_t until_ns, struct batch *batch);

void perf_decoder_release(struct perf_decoder *decoder);
