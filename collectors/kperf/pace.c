#include "collectors/kperf/pace.h"

#include <math.h>

enum {
    FASTEST_TIMER_HZ = 20000, /* as many interrupts as the kernel lets its own timer make */
    BUFFERED_EXCESS = 8,      /* times -F: the buffer holds that many stacks between two drains */
};

#define LONGEST_PERIOD 0x1p40

/* How often a core may overflow, in whatever process. */
static double tolerated_hz(const struct pace *pace)
{
    double hz = FASTEST_TIMER_HZ;
    if (!pace->is_filtered)
        hz = fmin(hz, (double)BUFFERED_EXCESS * pace->rate_hz);
    return fmax(hz, 2.0 * pace->rate_hz);
}

/* An odd period keeps out of step with loops. */
static uint64_t scale(uint64_t period, double factor)
{
    return (uint64_t)fmin((double)period * factor, LONGEST_PERIOD) | 1;
}

/*
 * What the watched processes needed is kept, because their burst after a lull would flood the
 * machine. Other processes lengthen the period only while they do flood it. It then aims at half
 * the tolerated rate, and stays as it is within a factor of two of that.
 */
uint64_t pace_next_period(struct pace *pace, uint64_t period, struct overflow_load load,
                          double seconds)
{
    double excess = (double)load.watched / seconds / pace->rate_hz;
    if (excess >= 2)
        pace->shortest = scale(period, excess);
    double flood = (double)load.all / seconds / tolerated_hz(pace);
    if (flood > 1 || flood < 0.25)
        period = scale(period, 2 * flood);
    return period > pace->shortest ? period : pace->shortest;
}
