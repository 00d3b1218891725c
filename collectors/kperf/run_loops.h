/* Hangs: times for which an app's main run loop stayed away from its wait for events. */
#pragma once

#include "collectors/kperf/tasks.h"

/* Zero it, and set the first two. */
struct run_loops {
    const struct kperf_tasks *tasks;
    int64_t hang_ns;

    struct map by_tid; /* of the main threads that have been seen */
    bool any_armed;
};

/* Takes a record of the run loop's subclass, or the start of a commit. */
void run_loops_take(struct run_loops *loops, const struct kdebug_record *record, int64_t time_ns,
                    struct batch *batch);

/* Reports the hangs that are under way. Call it now and then: it also forgets threads that are
 * gone. */
void run_loops_flush(struct run_loops *loops, int64_t time_ns, struct batch *batch);

/* Ends the hang of a thread that is going, or with 0 of all, as when records are missing. */
void run_loops_interrupt(struct run_loops *loops, uint64_t tid, int64_t time_ns,
                         struct batch *batch);

void run_loops_release(struct run_loops *loops);
