#include "collectors/kperf/run_loops.h"

#include <stdlib.h>

#define DEFAULT_MODE ((uint64_t)-2)

enum {
    /* A command-line tool may turn a run loop once and never again, which is no endless hang. */
    WAITS_OF_AN_APP = 20,
};

struct run_loop {
    uint64_t tid;
    bool is_in_default_mode;
    bool has_committed;
    unsigned default_waits; /* before the first, the app is still launching */
    int64_t busy_since_ns;  /* 0 while it waits, or if that is unknown */
};

static bool is_armed(const struct run_loop *loop)
{
    return loop->default_waits >= (loop->has_committed ? 1 : WAITS_OF_AN_APP);
}

static void report(const struct run_loops *loops, const struct run_loop *loop, int64_t time_ns,
                   bool is_open, struct batch *batch)
{
    int64_t length_ns = time_ns - loop->busy_since_ns;
    const struct traced_thread *thread = kperf_tasks_find(loops->tasks, loop->tid);
    if (!thread || !loop->busy_since_ns || !is_armed(loop) || length_ns < loops->hang_ns)
        return;
    batch_add(batch, EVENT_MARKER, loop->busy_since_ns, length_ns)->marker = (struct marker_event){
        .kind = MARKER_HANG,
        .source = MARKED_BY_RUN_LOOP,
        .pid = thread->process->pid,
        .tid = loop->tid,
        .label = hang_tier(length_ns),
        .process_name = batch_text(batch, kperf_tasks_name_of(thread->process)),
        .is_open = is_open,
    };
}

static struct run_loop *add_loop(struct run_loops *loops, uint64_t tid)
{
    const struct traced_thread *thread = kperf_tasks_find(loops->tasks, tid);
    if (!thread || !thread->process->is_watched)
        return NULL;
    struct run_loop *loop = xcalloc(1, sizeof *loop);
    loop->tid = tid;
    map_put_pointer(&loops->by_tid, tid, loop);
    return loop;
}

/* Runs and their nesting play no part, and a poll is a wait: a game draws between two polls. */
void run_loops_take(struct run_loops *loops, const struct kdebug_record *record, int64_t time_ns,
                    struct batch *batch)
{
    struct run_loop *loop = map_get_pointer(&loops->by_tid, record->tid);
    bool begins_turn = record->id == (KDEBUG_RUN_LOOP_TURN | KDEBUG_START);
    if (!loop && begins_turn && record->args[1] == 1)
        loop = add_loop(loops, record->tid);
    if (!loop)
        return;
    if (begins_turn) {
        loop->is_in_default_mode = record->args[2] == DEFAULT_MODE;
    } else if (record->id == (KDEBUG_COMMIT | KDEBUG_START)) {
        loop->has_committed = true;
    } else if (record->id == (KDEBUG_RUN_LOOP_WAIT | KDEBUG_END)) {
        loop->busy_since_ns = time_ns;
    } else if (record->id == (KDEBUG_RUN_LOOP_WAIT | KDEBUG_START)) {
        report(loops, loop, time_ns, false, batch);
        loop->busy_since_ns = 0;
        loop->default_waits += loop->is_in_default_mode && loop->default_waits < WAITS_OF_AN_APP;
    }
    if (is_armed(loop) && !loops->any_armed) {
        loops->any_armed = true;
        batch_add_fact(batch, FACT_RUN_LOOP, NULL, 1);
    }
}

void run_loops_flush(struct run_loops *loops, int64_t time_ns, struct batch *batch)
{
    struct map kept = {0};
    for (size_t i = 0; i < loops->by_tid.capacity; i++) {
        struct run_loop *loop = map_entry_pointer(&loops->by_tid.entries[i]);
        if (loop && kperf_tasks_find(loops->tasks, loop->tid)) {
            report(loops, loop, time_ns, true, batch);
            map_put_pointer(&kept, loop->tid, loop);
        } else {
            free(loop);
        }
    }
    map_release(&loops->by_tid);
    loops->by_tid = kept;
}

static void interrupt(const struct run_loops *loops, struct run_loop *loop, int64_t time_ns,
                      struct batch *batch)
{
    if (!loop)
        return;
    report(loops, loop, time_ns, false, batch);
    loop->busy_since_ns = 0;
}

void run_loops_interrupt(struct run_loops *loops, uint64_t tid, int64_t time_ns,
                         struct batch *batch)
{
    if (tid)
        interrupt(loops, map_get_pointer(&loops->by_tid, tid), time_ns, batch);
    for (size_t i = 0; !tid && i < loops->by_tid.capacity; i++)
        interrupt(loops, map_entry_pointer(&loops->by_tid.entries[i]), time_ns, batch);
}

void run_loops_release(struct run_loops *loops)
{
    for (size_t i = 0; i < loops->by_tid.capacity; i++)
        free(map_entry_pointer(&loops->by_tid.entries[i]));
    map_release(&loops->by_tid);
}
