/* The frames of a range in a few phrases, none of which claims more than was watched. */
#pragma once

#include "core/run/run.h"

struct summary_phrase {
    char text[48]; /* "" where there is nothing to say */
};

struct frame_summary {
    struct summary_phrase count;      /* 3 dropped; 2 slow commits; no frame source */
    struct summary_phrase assumption; /* assuming 60 Hz */
    struct summary_phrase coverage;   /* 52% covered */
    struct summary_phrase hangs;      /* 1 hang; no hangs; no run loop seen */
    struct summary_phrase advice;     /* try --hitches */
    struct summary_phrase worst;      /* worst 50 ms */
    struct summary_phrase rate;       /* 59.2 fps */
    struct summary_phrase hitch_time; /* hitch time 4.1 ms/s */
    bool is_bad;
};

struct frame_summary frame_summary(const struct run *run, struct range range);

/* False if no source that knows of dropped frames was watching, so that a count of 0 says nothing.
 */
bool frames_are_counted(const struct run *run, const struct frame_stats *stats);

/* Empty where the times of the range's frames are not all known. */
struct frame_percentiles frame_percentiles(const struct run *run, struct range range);
