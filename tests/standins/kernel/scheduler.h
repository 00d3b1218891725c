#pragma once

#include "tests/standins/kernel/script.h"

/* Reads the task's file of waiters. */
void waiters_load(struct task *task);

uint64_t waiter_tid(const struct task *task, int number);

/* Its length, then its words. Valid until the next call. */
const uint64_t *waiter_stack(const struct task *task, const struct waiter *waiter);

/* Of one that is running. */
struct thread_totals waiter_totals(const struct state *state, const struct waiter *waiter);

/* They have the last CPUs to themselves. */
static inline uint32_t waiter_cpu(const struct state *state, int number)
{
    return (uint32_t)(state->knobs.cpus - 1 - number % state->knobs.cpus);
}

/* The script's thread blocks, and the CPU goes idle. */
void say_leaving(struct script *script);

/* Moves the clock, and logs each wake-up and switch on the way. */
void waiters_run(struct state *state, uint64_t until);
