/* The buffer that the kernel fills with the records of one CPU. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "core/base/buffer.h"

struct ring {
    struct perf_event_mmap_page *control;
    const char *data;
    size_t size; /* of the data: a power of two */
    int cpu;

    uint64_t head, tail;
    struct buffer joined;   /* the record that runs over the end, in one piece */
    int64_t last_record_ns; /* for the decoder: where a loss begins */
};

/* Begins a pass over what the kernel has written so far. */
void ring_begin(struct ring *ring);

/* The next record of the pass, or NULL. It is valid until ring_end(). */
const struct perf_event_header *ring_peek(struct ring *ring);
void ring_skip(struct ring *ring, const struct perf_event_header *record);

/* Gives the room of the skipped records back to the kernel. */
void ring_end(struct ring *ring);
