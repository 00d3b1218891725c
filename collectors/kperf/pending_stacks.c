#include "collectors/kperf/pending_stacks.h"

#include <stdlib.h>
#include <string.h>

enum {
    WAITING_LIMIT = 16384,
};

struct waiting_tick {
    TAILQ_ENTRY(waiting_tick) by_age;
    struct waiting_tick *next; /* a ring of the thread's ticks: the newest points to the oldest */
    int64_t time_ns;
    uint64_t user_pc;
    struct raw_sample_event sample;
    uint64_t kernel[];
};

void waiting_init(struct waiting *waiting)
{
    *waiting = (struct waiting){0};
    TAILQ_INIT(&waiting->by_age);
}

void waiting_drop_all(struct waiting *waiting)
{
    for (struct waiting_tick *tick = TAILQ_FIRST(&waiting->by_age), *next; tick; tick = next) {
        next = TAILQ_NEXT(tick, by_age);
        free(tick);
    }
    map_release(&waiting->newest);
    waiting_init(waiting);
}

static void add_sample(const struct waiting_tick *tick, const struct user_stack *user,
                       struct batch *batch)
{
    struct raw_sample_event sample = tick->sample;
    const struct user_stack only_pc = {.addresses = &tick->user_pc, .depth = 1};
    if (tick->user_pc && !(user && user->depth))
        user = &only_pc;
    size_t depth = sample.kernel_depth + (user ? user->depth : 0);
    uint64_t *addresses = depth ? arena_alloc(&batch->arena, depth * sizeof *addresses) : NULL;
    if (addresses)
        memcpy(addresses, tick->kernel, sample.kernel_depth * sizeof *addresses);
    if (addresses && user) {
        memcpy(addresses + sample.kernel_depth, user->addresses, user->depth * sizeof *addresses);
        if (tick->user_pc)
            addresses[sample.kernel_depth] = tick->user_pc;
        sample.user_depth = user->depth;
        sample.translated = user->translated;
        sample.link = user->link_needs_syscall && !sample.kernel_depth ? 0 : user->link;
    }
    sample.addresses = addresses;
    batch_add(batch, EVENT_RAW_SAMPLE, tick->time_ns, 0)->raw = sample;
}

/* Returns false if the thread has no tick waiting. */
static bool finish_oldest(struct waiting *waiting, uint64_t tid, const struct user_stack *user,
                          struct batch *batch)
{
    struct waiting_tick *newest = map_get_pointer(&waiting->newest, tid);
    if (!newest)
        return false;
    struct waiting_tick *oldest = newest->next;
    newest->next = oldest->next;
    if (oldest == newest)
        map_put(&waiting->newest, tid, 0);
    TAILQ_REMOVE(&waiting->by_age, oldest, by_age);
    waiting->count--;
    add_sample(oldest, user, batch);
    free(oldest);
    return true;
}

void waiting_add(struct waiting *waiting, int64_t time_ns, const struct raw_sample_event *sample,
                 uint64_t user_pc, struct batch *batch)
{
    if (waiting->count == WAITING_LIMIT)
        finish_oldest(waiting, TAILQ_FIRST(&waiting->by_age)->sample.tid, NULL, batch);

    size_t kernel_size = sample->kernel_depth * sizeof *sample->addresses;
    struct waiting_tick *tick = xmalloc(sizeof *tick + kernel_size);
    tick->time_ns = time_ns;
    tick->user_pc = user_pc;
    tick->sample = *sample;
    memcpy(tick->kernel, sample->addresses, kernel_size);

    struct waiting_tick *newest = map_get_pointer(&waiting->newest, sample->tid);
    tick->next = newest ? newest->next : tick;
    if (newest)
        newest->next = tick;
    map_put_pointer(&waiting->newest, sample->tid, tick);
    TAILQ_INSERT_TAIL(&waiting->by_age, tick, by_age);
    waiting->count++;
}

void waiting_finish(struct waiting *waiting, uint64_t tid, const struct user_stack *user,
                    struct batch *batch)
{
    while (finish_oldest(waiting, tid, user, batch))
        continue;
}

void waiting_expire(struct waiting *waiting, int64_t before_ns, struct batch *batch)
{
    while (waiting_oldest_ns(waiting) < before_ns)
        finish_oldest(waiting, TAILQ_FIRST(&waiting->by_age)->sample.tid, NULL, batch);
}

int64_t waiting_oldest_ns(const struct waiting *waiting)
{
    return waiting->count ? TAILQ_FIRST(&waiting->by_age)->time_ns : INT64_MAX;
}
