/*
 * Reads a report of /usr/bin/sample. It holds counts by call path and no times, and lists its
 * images last, so all of its events come at the finish.
 */
#pragma once

#include "collectors/sample/paths.h"
#include "core/events/reader.h"

struct graph;

/* What a live source knows and the report does not. All zero for a saved report. */
struct graph_window {
    int64_t start_ns;
    bool begins_held;          /* the time that xctop held the command is no part of the run */
    const struct paths *paths; /* outlives the graph */
};

struct graph *graph_open(const struct reader_options *options, struct graph_window window);
int graph_feed(struct graph *graph, const char *bytes, size_t size, struct error *error);

/* Returns the number of call paths that had samples, or -1. */
int64_t graph_finish(struct graph *graph, struct batch *batch, struct error *error);

/* After the finish: adds the facts that say which process this was. */
void graph_state_target(const struct graph *graph, struct batch *batch);

void graph_close(struct graph *graph);
