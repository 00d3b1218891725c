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

static void dismiss(struct roster *roster, int tid)
{
    struct member *member = map_get_pointer(&roster->members, tid);
    if (!member)
        return;
    roster->leaving -= member->presence != PRESENT;
    map_put(&roster->members, tid, 0);
    map_release(&member->counters);
    free(member);
}

static struct member *enrol(struct roster *roster, int tid)
{
    struct member *member = map_get_pointer(&roster->members, tid);
    if (!member) {
        member = xcalloc(1, sizeof *member);
        map_put_pointer(&roster->members, tid, member);
    }
    return member;
}

bool roster_has(const struct roster *roster, int tid)
{
    return map_get(&roster->members, tid) != 0;
}

void roster_add(struct roster *roster, int tid)
{
    dismiss(roster, tid);
    enrol(roster, tid);
}

void roster_note_exit(struct roster *roster, int pid, int tid)
{
    struct member *member = enrol(roster, tid);
    roster->leaving += member->presence == PRESENT;
    member->presence = LEAVING;
    member->leads_process = pid == tid;
}

bool roster_accepts(struct roster *roster, int tid, int cpu, uint64_t counter)
{
    struct member *member = enrol(roster, tid);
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

void roster_sweep(struct roster *roster, int64_t now_ns, struct batch *batch)
{
    if (roster->leaving == 0)
        return;
    int *gone = xcalloc(roster->leaving, sizeof *gone);
    size_t gone_count = 0;
    for (size_t i = 0; i < roster->members.capacity; i++) {
        const struct map_entry *entry = &roster->members.entries[i];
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
        dismiss(roster, gone[i]);
    free(gone);
}

void roster_release(struct roster *roster)
{
    for (size_t i = 0; i < roster->members.capacity; i++) {
        struct member *member = map_entry_pointer(&roster->members.entries[i]);
        if (member)
            map_release(&member->counters);
        free(member);
    }
    map_release(&roster->members);
    roster->leaving = 0;
}
