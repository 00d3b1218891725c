/* Turns a call graph into events, which are spread over the time that it covers. */
#pragma once

#include "collectors/sample/call_graph.h"
#include "collectors/sample/paths.h"
#include "collectors/sample/states.h"

/* What a live source carries from one report to the next. Zeroed, it is empty. */
struct thread_memory {
    struct map tids;
    struct map waiting_since; /* by thread and stack, of the waits that filled the last report */
};

/* All but the first two are for a live source, which knows more than the report. It owns nothing.
 */
struct graph_window {
    int64_t start_ns;
    bool keep_mangled;
    bool begins_held; /* the time that xctop held the command is no part of the run */
    const struct paths *paths;
    const struct cpu_times *cpu;
    struct thread_memory *memory;
};

/* Adds the samples and states, and returns the range that they lie in. */
struct range graph_events_add(const struct call_graph *graph, const struct graph_window *window,
                              struct batch *batch);

/* Adds what holds for every report: the unit, the rate, and that the range is covered. */
void graph_events_cover(struct range range, int64_t interval_ns, struct batch *batch);

void thread_memory_release(struct thread_memory *memory);
