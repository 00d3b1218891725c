/* Finds the late frames among those that an app presented, and infers the rate that it aims at. */
#pragma once

#include "core/events/batch.h"

enum {
    CADENCE_MEMORY = 8192, /* so many frames are judged again when a better rate shows */
    CADENCE_WARM_UP = 30,  /* and so many wait for the first guess at the rate */
};

struct shown_frame {
    struct range interval; /* from the frame before it; not empty */
    int64_t gpu_ns;        /* 0 if unknown */
    int32_t pid;           /* or PID_UNKNOWN */
};

struct cadence {
    enum marker_source source;
    bool is_period_given;
    int64_t period_ns; /* 0 until it is known */

    struct shown_frame frames[CADENCE_MEMORY]; /* a ring */
    uint64_t frame_count;
    uint64_t judged_count;
    struct range watched; /* since the last flush */
    int32_t presented;
    int64_t gap_start_ns; /* of the hang that has been reported; or 0 */
};

/* `source` is MARKED_BY_FEED or MARKED_BY_HUD. `fps` is 0 to infer the rate. */
void cadence_init(struct cadence *cadence, enum marker_source source, double fps);

/* The text of FACT_FRAME_SOURCE. */
const char *cadence_source_name(const struct cadence *cadence);

/* These add markers, facts and frames to the batch. */
void cadence_add(struct cadence *cadence, struct shown_frame frame, struct batch *batch);
void cadence_flush(struct cadence *cadence, struct batch *batch);

/* As cadence_flush(), but first judges the frames that are still held, with a rough rate. */
void cadence_finish(struct cadence *cadence, struct batch *batch);

/* No frame has followed the last one in this range, which is a hang once it is long. */
void cadence_note_gap(struct cadence *cadence, struct range gap, struct batch *batch);

/* Takes the hang back, since it was a pause. A frame does so too, and is then judged as any. */
void cadence_withdraw_gap(struct cadence *cadence, struct batch *batch);

/* The period of a display's usual rate within 2%, which takes out the clock's jitter; or 0. */
int64_t display_period_near(int64_t ns);
