#include "collectors/perf/threads.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum presence {
    PRESENT,
    LEAVING,
    VANISHED,
};

struct member {
    enum presence presence;
    bool leads_process;
    struct map counters; /* by CPU */
};

static void dismiss(struct perf_threads *threads, int tid)
{
    struct member *member = map_get_pointer(&threads->members, tid);
    if (!member)
        return;
    threads->leaving -= member->presence != PRESENT;
    map_put(&threads->members, tid, 0);
    map_release(&member->counters);
    free(member);
}

static struct member *enrol(struct perf_threads *threads, int tid)
{
    struct member *member = map_get_pointer(&threads->members, tid);
    if (!member) {
        member = xcalloc(1, sizeof *member);
        map_put_pointer(&threads->members, tid, member);
    }
    return member;
}

bool perf_threads_has(const struct perf_threads *threads, int tid)
{
    return map_get(&threads->members, tid) != 0;
}

void perf_threads_add(struct perf_threads *threads, int tid)
{
    dismiss(threads, tid);
    enrol(threads, tid);
}

void perf_threads_note_exit(struct perf_threads *threads, int pid, int tid)
{
    struct member *member = enrol(threads, tid);
    threads->leaving += member->presence == PRESENT;
    member->presence = LEAVING;
    member->leads_process = pid == tid;
}

bool perf_threads_accepts(struct perf_threads *threads, int tid, int cpu, uint64_t counter)
{
    struct member *member = enrol(threads, tid);
    uint64_t first = map_get(&member->counters, cpu);
    if (!first)
        map_put(&member->counters, cpu, counter);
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
    if (threads->leaving == 0)
        return;
    int *gone = xcalloc(threads->leaving, sizeof *gone);
    size_t gone_count = 0;
    for (size_t i = 0; i < threads->members.capacity; i++) {
        const struct map_entry *entry = &threads->members.entries[i];
        struct member *member = map_entry_pointer(entry);
        int tid = (int)entry->key;
        if (member && member->presence == VANISHED) {
            add_exit(batch, now_ns, tid, member->leads_process);
            gone[gone_count++] = tid;
        } else if (member && member->presence == LEAVING && kill(tid, 0) < 0 && errno == ESRCH) {
            member->presence = VANISHED;
        }
    }
    for (size_t i = 0; i < gone_count; i++)
        dismiss(threads, gone[i]);
    free(gone);
}

void perf_threads_release(struct perf_threads *threads)
{
    for (size_t i = 0; i < threads->members.capacity; i++) {
        struct member *member = map_entry_pointer(&threads->members.entries[i]);
        if (member)
            map_release(&member->counters);
        free(member);
    }
    map_release(&threads->members);
    threads->leaving = 0;
}
