/* Puts counters on what the user asked to have watched, or on as much of it as rights allow. */
#pragma once

#include "collectors/perf/counters.h"
#include "collectors/perf/decoder.h"

struct perf_target {
    struct counters counters;
    struct perf_decoder decoder;
    bool is_own_processes; /* in place of the whole machine */
    size_t missed_threads; /* for lack of descriptors */
    bool has_told_of_missed;
};

/* `target` is zeroed. Adds notices to the batch. Close it even after a failure. */
int perf_target_open(struct perf_target *target, const struct sampling_event *event,
                     enum target_kind kind, int pid, struct batch *batch, struct error *error);

/* Now and then, just after a drain: drops what has exited, and follows new processes. */
void perf_target_refresh(struct perf_target *target, struct batch *batch);

void perf_target_close(struct perf_target *target);
