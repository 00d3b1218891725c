/*
 * Without wake-up records, a wait seems to last until its thread gets a core. But the kernel keeps
 * each thread's total of time spent runnable. Where that has grown by most of one wait, the end of
 * that wait was a delay for want of a core.
 */
#pragma once

#include "collectors/waits/tracker.h"

/* Zeroed, it knows nothing. */
struct wake_delays {
    struct map unexplained; /* by tid: the kernel's total less ours, when it was last read */
    struct map is_carried;  /* by tid: the last growth was left for the next wait */
};

/* Splits such waits among those that have just been added to the batch. */
void wake_delays_split(struct wake_delays *delays, const struct tracker *tracker, int64_t now_ns,
                       struct batch *batch);
void wake_delays_release(struct wake_delays *delays);
