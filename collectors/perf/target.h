/* Puts counters on what the user asked to have watched, or on as much of it as rights allow. */
#pragma once

#include "collectors/perf/counters.h"
#include "collectors/perf/decoder.h"

struct perf_target {
    struct counters counters;
    struct perf_decoder decoder;
    enum target_kind kind;
    int pid;
    bool is_held;         /* a command that had yet to start when it was opened */
    bool checks_cpu_time; /* threads have timers of their own, and have not been seen to miss any */
    bool is_own_processes; /* in place of the whole machine */
    size_t missed_threads; /* for lack of descriptors */
    bool has_told_of_missed;
};

/* `target` is zeroed. Adds notices to the batch. Close it even after a failure. */
int perf_target_open(struct perf_target *target, const struct sampling_event *event,
                     enum target_kind kind, int pid, struct batch *batch, struct error *error);

/* Now and then, just after a drain: drops what has exited, and follows new processes. */
void perf_target_refresh(struct perf_target *target, struct batch *batch);

/* Says, once, if the samples fall short of the kernel's own figure. A refresh does this too. */
void perf_target_check_cpu_time(struct perf_target *target, struct batch *batch);

/* Forks may have been among what was lost. */
void perf_target_note_loss(struct perf_target *target);

void perf_target_close(struct perf_target *target);
