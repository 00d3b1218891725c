/*
 * Ticks and ended waits that wait for their user stack. The kernel takes it when the thread next
 * returns to user mode, and all those of one stay in the kernel share it.
 */
#pragma once

#include <sys/queue.h>

#include "collectors/kperf/stack.h"
#include "core/base/map.h"
#include "core/events/batch.h"

/* Must not move after pending_stacks_init(). */
struct pending_stacks {
    TAILQ_HEAD(, pending_tick) by_age;
    struct map newest; /* tid to the thread's newest tick */
    size_t count;
};

void pending_stacks_init(struct pending_stacks *pending);

/*
 * Copies a sample that has only its kernel part. Times must not go back. A `user_pc` other than 0
 * replaces the leaf of the user stack.
 */
void pending_stacks_add(struct pending_stacks *pending, int64_t time_ns,
                        const struct raw_sample_event *sample, uint64_t user_pc,
                        struct batch *batch);

/* The same for a wait, which lasted for `range` and has a state without a peer. */
void pending_stacks_add_wait(struct pending_stacks *pending, int64_t time_ns,
                             const struct raw_sample_event *wait, struct range range,
                             struct batch *batch);

/* Makes samples of all the thread's ticks. `user` is NULL if no user stack will come. */
void pending_stacks_finish(struct pending_stacks *pending, uint64_t tid,
                           const struct user_stack *user, struct batch *batch);

/* Gives up waiting for the ticks before this time, and makes samples of them as they are. */
void pending_stacks_expire(struct pending_stacks *pending, int64_t before_ns, struct batch *batch);

/* Frees everything, and leaves it ready for more. */
void pending_stacks_drop_all(struct pending_stacks *pending);

/* The time of the oldest tick, or INT64_MAX. */
int64_t pending_stacks_oldest_ns(const struct pending_stacks *pending);
int64_t pending_stacks_oldest_of(const struct pending_stacks *pending, uint64_t tid);
