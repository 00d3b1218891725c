/* Finds the processes that a target stands for, and puts counters on their threads. */
#pragma once

#include "collectors/perf/counters.h"
#include "collectors/perf/threads.h"

/* The pids that it has now, its own first, in an array that the caller frees. */
int *follow_list_processes(enum target_kind kind, int pid, size_t *count);

/* Whether the process is still our launch helper, waiting to exec the command. */
bool follow_is_held(int pid);

/*
 * Follows the threads that `followed` lacks, and adds them to it. Those for which there are no
 * descriptors are counted in `missed`. Returns 0 if it has followed some, or else an errno.
 */
int follow_process(struct counters *counters, struct perf_threads *followed, int pid,
                   bool after_exec, size_t *missed);
