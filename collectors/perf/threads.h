/*
 * The threads that are being followed. The kernel reports an exit while the thread still runs, and
 * a process may outlive its first thread, so an exit is passed on only once the id has vanished.
 */
#pragma once

#include "core/base/map.h"
#include "core/events/batch.h"

/* Zeroed, it is empty. */
struct perf_threads {
    struct map by_tid; /* tid to struct perf_thread */
    size_t exiting;    /* how many of them have begun to exit */
};

bool perf_threads_has(const struct perf_threads *threads, int tid);

/* For a thread that is new, or newly followed. It replaces any that had its id before. */
void perf_threads_add(struct perf_threads *threads, int tid);

void perf_threads_note_exit(struct perf_threads *threads, int pid, int tid);

/*
 * A thread that starts while counters are being attached can inherit one and get another. This is
 * true only for the first counter that a thread is seen with on a CPU.
 */
bool perf_threads_accepts(struct perf_threads *threads, int tid, int cpu, uint64_t counter);

/* Adds the exits of the threads that had vanished by the call before this one. */
void perf_threads_sweep(struct perf_threads *threads, int64_t now_ns, struct batch *batch);

void perf_threads_release(struct perf_threads *threads);
