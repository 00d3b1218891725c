/*
 * Ticks that wait for their user stack. The kernel takes it when the thread next returns to user
 * mode, and all the ticks of one stay in the kernel share it.
 */
#pragma once

#include <sys/queue.h>

#include "collectors/kperf/stack.h"
#include "core/base/map.h"
#include "core/events/batch.h"

/* Must not move after waiting_init(). */
struct waiting {
    TAILQ_HEAD(, waiting_tick) by_age;
    struct map newest; /* tid to the thread's newest tick */
    size_t count;
};

void waiting_init(struct waiting *waiting);

/*
 * Copies a sample that has only its kernel part. Times must not go back. A `user_pc` other than 0
 * replaces the leaf of the user stack.
 */
void waiting_add(struct waiting *waiting, int64_t time_ns, const struct raw_sample_event *sample,
                 uint64_t user_pc, struct batch *batch);

/* Makes samples of all the thread's ticks. `user` is NULL if no user stack will come. */
void waiting_finish(struct waiting *waiting, uint64_t tid, const struct user_stack *user,
                    struct batch *batch);

/* Gives up waiting for the ticks before this time, and makes samples of them as they are. */
void waiting_expire(struct waiting *waiting, int64_t before_ns, struct batch *batch);

/* Frees everything, and leaves it ready for more. */
void waiting_drop_all(struct waiting *waiting);

/* The time of the oldest tick, or INT64_MAX. */
int64_t waiting_oldest_ns(const struct waiting *waiting);
