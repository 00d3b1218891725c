/* The time that a core or a cluster spent at each step of its clock. */
#pragma once

#include "core/events/event.h"

enum {
    STEP_LIMIT = 64,
};

struct steps {
    unsigned count;
    double mhz[STEP_LIMIT];  /* slowest first */
    double time[STEP_LIMIT]; /* in any one unit */
};

/* NAN if no time was spent at any. */
double steps_mean_mhz(const struct steps *steps);

/*
 * Sets a core's `mhz` and `clock_kind` from its `requested_mhz` and from the steps that its
 * cluster's hardware really ran at, which may be none. `busy_time` is NAN if unknown.
 */
void steps_settle_clock(struct core_reading *core, const struct steps *hardware, double busy_time);
