#include "collectors/perf/wake_delays.h"

#include <stdlib.h>

#include "collectors/perf/waiter.h"

#define SHORTEST_DELAY_NS (4 * NS_PER_MS)

/* Keeps what is stored in a map from being 0. */
#define BIAS (UINT64_C(1) << 63)

enum {
    THREAD_LIMIT = 32, /* that are read at one time */
    MEMORY_LIMIT = 4096,
};

static bool is_ended_wait(const struct event *event)
{
    return event->kind == EVENT_RAW_STATE && event->raw.state->state == STATE_BLOCKED &&
           event->raw.tick.count == 1 && event->duration_ns >= SHORTEST_DELAY_NS &&
           event->raw.tick.weight == (uint64_t)event->duration_ns;
}

static void split(struct batch *batch, size_t index, int64_t delay_ns)
{
    struct event *wait = &batch->events[index];
    struct raw_sample_event delay = wait->raw;
    wait->duration_ns -= delay_ns;
    wait->raw.tick.weight -= (uint64_t)delay_ns;
    delay.tick.weight = (uint64_t)delay_ns;
    delay.state = batch_state(
        batch, &(struct thread_state){.state = STATE_RUNNABLE, .wait_class = WAIT_RUNNABLE});
    batch_add(batch, EVENT_RAW_STATE, event_range(wait).end_ns, delay_ns)->raw = delay;
}

static void examine(struct wake_delays *delays, struct tracked_thread *thread, size_t index,
                    struct batch *batch)
{
    struct thread_totals totals;
    if (!thread || !waiter_read_totals(thread, &totals))
        return;
    uint64_t now = BIAS + (uint64_t)(totals.runnable_ns - thread->credited[STATE_RUNNABLE]);
    uint64_t before = map_get(&delays->unexplained, thread->tid);
    int64_t delay_ns = before ? (int64_t)(now - before) : 0;
    int64_t length_ns = batch->events[index].duration_ns;
    int64_t whole_ns = length_ns + batch->events[index].raw.state->age_ns;
    /* A delay that fits no wait here belongs to one that has ended since the records were read. */
    if (delay_ns > 2 * whole_ns && !map_get(&delays->is_carried, thread->tid)) {
        map_put(&delays->is_carried, thread->tid, true);
        return;
    }
    map_put(&delays->is_carried, thread->tid, false);
    if (delay_ns >= SHORTEST_DELAY_NS && delay_ns > whole_ns / 2 && delay_ns <= 2 * whole_ns)
        split(batch, index, delay_ns < length_ns ? delay_ns : length_ns - 1);
    map_put(&delays->unexplained, thread->tid, now);
}

/* A wait that is reported in slices can no longer be split. */
static void hold_woken(const struct tracker *tracker, int64_t now_ns)
{
    struct tracked_thread **threads = tracker_list(tracker);
    size_t count = 0;
    for (struct tracked_thread **each = threads; *each && count < THREAD_LIMIT; each++) {
        struct tracked_thread *thread = *each;
        enum run_state state;
        if (!thread->is_known || thread->wait.state != STATE_BLOCKED ||
            thread->counted_ns > thread->since_ns || now_ns - thread->since_ns < FIRST_SLICE_NS)
            continue;
        count++;
        thread->is_woken = waiter_read_state(thread, &state) && state != STATE_BLOCKED;
    }
    free(threads);
}

void wake_delays_split(struct wake_delays *delays, const struct tracker *tracker, int64_t now_ns,
                       struct batch *batch)
{
    struct map longest = {0}; /* by tid: an index plus one */
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (!is_ended_wait(event))
            continue;
        uint64_t known = map_get(&longest, event->raw.tid);
        if (known ? event->duration_ns > batch->events[known - 1].duration_ns
                  : longest.count < THREAD_LIMIT)
            map_put(&longest, event->raw.tid, i + 1);
    }
    if (delays->unexplained.count > MEMORY_LIMIT)
        wake_delays_release(delays);
    for (size_t i = 0; i < longest.capacity; i++)
        if (longest.entries[i].value)
            examine(delays, tracker_find(tracker, longest.entries[i].key),
                    longest.entries[i].value - 1, batch);
    map_release(&longest);
    hold_woken(tracker, now_ns);
}

void wake_delays_release(struct wake_delays *delays)
{
    map_release(&delays->unexplained);
    map_release(&delays->is_carried);
}
