#include "collectors/perf/threads.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum perf_thread_state {
    THREAD_ALIVE,
    THREAD_EXITING, /* its exit record has come */
    THREAD_GONE,    /* its id no longer exists; the next sweep reports the exit */
};

struct perf_thread {
    enum perf_thread_state state;
    bool leads_process;
    struct map counters; /* by CPU */
};

static void remove_thread(struct perf_threads *threads, int tid)
{
    struct perf_thread *thread = map_get_pointer(&threads->by_tid, tid);
    if (!thread)
        return;
    threads->exiting -= thread->state != THREAD_ALIVE;
    map_put(&threads->by_tid, tid, 0);
    map_release(&thread->counters);
    free(thread);
}

static struct perf_thread *thread_of(struct perf_threads *threads, int tid)
{
    struct perf_thread *thread = map_get_pointer(&threads->by_tid, tid);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        map_put_pointer(&threads->by_tid, tid, thread);
    }
    return thread;
}

bool perf_threads_has(const struct perf_threads *threads, int tid)
{
    return map_get(&threads->by_tid, tid) != 0;
}

void perf_threads_add(struct perf_threads *threads, int tid)
{
    remove_thread(threads, tid);
    thread_of(threads, tid);
}

void perf_threads_note_exit(struct perf_threads *threads, int pid, int tid)
{
    struct perf_thread *thread = thread_of(threads, tid);
    threads->exiting += thread->state == THREAD_ALIVE;
    thread->state = THREAD_EXITING;
    thread->leads_process = pid == tid;
}

bool perf_threads_accepts(struct perf_threads *threads, int tid, int cpu, uint64_t counter)
{
    struct perf_thread *thread = thread_of(threads, tid);
    uint64_t first = map_get(&thread->counters, cpu);
    if (!first)
        map_put(&thread->counters, cpu, counter);
    return !first || first == counter;
}

static void add_exit(struct batch *batch, int64_t now_ns, int tid, bool leads_process)
{
    struct task_event task = {.pid = leads_process ? tid : PID_UNKNOWN, .tid = tid};
    batch_add(batch, EVENT_THREAD_EXIT, now_ns, 0)->task = task;
    if (leads_process)
        batch_add(batch, EVENT_EXIT, now_ns, 0)->task = task;
}

void perf_threads_sweep(struct perf_threads *threads, int64_t now_ns, struct batch *batch)
{
    if (threads->exiting == 0)
        return;
    int *gone = xcalloc(threads->exiting, sizeof *gone);
    size_t gone_count = 0;
    for (size_t i = 0; i < threads->by_tid.capacity; i++) {
        const struct map_entry *entry = &threads->by_tid.entries[i];
        struct perf_thread *thread = map_entry_pointer(entry);
        int tid = (int)entry->key;
        if (thread && thread->state == THREAD_GONE) {
            add_exit(batch, now_ns, tid, thread->leads_process);
            gone[gone_count++] = tid;
        } else if (thread && thread->state == THREAD_EXITING && kill(tid, 0) < 0 &&
                   errno == ESRCH) {
            thread->state = THREAD_GONE;
        }
    }
    for (size_t i = 0; i < gone_count; i++)
        remove_thread(threads, gone[i]);
    free(gone);
}

void perf_threads_release(struct perf_threads *threads)
{
    for (size_t i = 0; i < threads->by_tid.capacity; i++) {
        struct perf_thread *thread = map_entry_pointer(&threads->by_tid.entries[i]);
        if (thread)
            map_release(&thread->counters);
        free(thread);
    }
    map_release(&threads->by_tid);
    threads->exiting = 0;
}
