/* How long each presented frame took to follow the one before. Zeroed, it is empty. */
#pragma once

#include <stddef.h>

#include "core/events/batch.h"

enum {
    FRAME_TIME_BUCKETS = 2200, /* each 1% wider than the last, from a microsecond to 50 minutes */
};

struct frame_time {
    int64_t end_ns;
    int64_t length_ns;
};

struct frame_times {
    struct frame_time *recent; /* in order of arrival */
    size_t count, capacity;
    uint64_t total;                       /* of all that were ever added */
    struct range extent;                  /* of their ends */
    uint32_t buckets[FRAME_TIME_BUCKETS]; /* the same */
};

/* Takes an EVENT_SHOWN. The oldest go to stay within the budget. */
void frame_times_add(struct frame_times *times, const struct event *shown, size_t budget_bytes);
void frame_times_release(struct frame_times *times);

struct frame_percentiles {
    uint64_t count; /* of the frames that they are from; the rest is 0 without any */
    int64_t p50_ns, p99_ns, worst_ns;
};

/* Of the frames that end in a range. For a whole run that is not all held, they are good to 1%. */
struct frame_percentiles frame_times_percentiles(const struct frame_times *times,
                                                 struct range range);

/* Adds those that are held to a batch. */
void frame_times_describe(const struct frame_times *times, struct batch *batch);
