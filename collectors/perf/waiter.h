/* What /proc and its own memory say of a thread. It is never stopped or traced for that. */
#pragma once

#include "collectors/waits/tracker.h"

struct thread_totals {
    int64_t running_ns, runnable_ns;
    uint64_t switches;
};

/* These return false if the thread is gone. /proc does not tell running from runnable. */
bool waiter_read_totals(const struct tracked_thread *thread, struct thread_totals *totals);
bool waiter_read_state(const struct tracked_thread *thread, enum run_state *state);

/* For a blocked thread: gives it its stack unless it has one, and the thread that it waits for. */
void waiter_examine(const struct tracker *tracker, struct tracked_thread *thread);
