/*
 * The threads that are being followed. The kernel reports an exit while the thread still runs, and
 * a process may outlive its first thread, so an exit is passed on only once the id has vanished.
 */
#pragma once

#include "core/base/map.h"
#include "core/events/batch.h"

/* Zeroed, it is empty. */
struct roster {
    struct map members; /* tid to struct member */
    size_t leaving;     /* how many of them have begun to exit */
};

bool roster_has(const struct roster *roster, int tid);

/* For a thread that is new, or newly followed. It replaces any that had its id before. */
void roster_add(struct roster *roster, int tid);

void roster_note_exit(struct roster *roster, int pid, int tid);

/*
 * A thread that starts while counters are being attached can inherit one and get another. This is
 * true only for the first counter that a thread is seen with on a CPU.
 */
bool roster_accepts(struct roster *roster, int tid, int cpu, uint64_t counter);

/* Adds the exits of the threads that had vanished by the call before this one. */
void roster_sweep(struct roster *roster, int64_t now_ns, struct batch *batch);

void roster_release(struct roster *roster);
