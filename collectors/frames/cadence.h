/* Finds the late frames among those that an app presented, and infers its refresh rate. */
#pragma once

#include "core/events/batch.h"

enum {
    CADENCE_MEMORY = 512, /* the intervals from which the rate is inferred */
    CADENCE_WARM_UP = 30, /* so many frames wait for the first inference */
};

struct shown_frame {
    struct range interval; /* from the frame before it; not empty */
    int64_t gpu_ns;        /* 0 if unknown */
    int32_t pid;           /* or PID_UNKNOWN */
};

struct cadence {
    const char *source;
    bool is_period_given;
    int64_t period_ns; /* 0 until it is known */

    int64_t intervals[CADENCE_MEMORY];
    uint64_t frame_count;
    struct shown_frame held[CADENCE_WARM_UP];
    size_t held_count;
    struct range watched; /* since the last flush */
    int32_t presented;
};

/* `source` is the text of FACT_FRAME_SOURCE, and outlives it. `fps` is 0 to infer the rate. */
void cadence_init(struct cadence *cadence, const char *source, double fps);

/* These add markers, facts and EVENT_FRAMES to the batch. */
void cadence_add(struct cadence *cadence, struct shown_frame frame, struct batch *batch);
void cadence_flush(struct cadence *cadence, struct batch *batch);

/* As cadence_flush(), but first checks the frames that are still held, with a rough rate. */
void cadence_finish(struct cadence *cadence, struct batch *batch);
