/*
 * Tells which samples of a report ran, and which waited. spindump says so itself. sample does not,
 * so its stacks decide, and each thread's CPU time where a live source has measured that.
 */
#pragma once

#include "collectors/sample/lines.h"
#include "core/base/map.h"
#include "core/events/wait_class.h"

/* The samples of one thread with one stack. */
struct call_path {
    struct named_stack stack;
    uint32_t thread; /* in the batch */
    uint32_t count;
    const struct state_note *note; /* NULL in a report of sample */

    /* The verdict. The rest of the count is in `state`. */
    uint32_t running;
    struct thread_state state;
};

/* Each thread's CPU time in nanoseconds plus one, by tid, from before sample ran and after. */
struct cpu_times {
    struct map before, after;
    int64_t span_ns; /* between the two */
};

/* `cpu` may be NULL. */
void states_judge(struct call_path *paths, size_t count, int64_t interval_ns,
                  const struct cpu_times *cpu);
