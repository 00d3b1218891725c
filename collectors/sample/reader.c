/* A saved report of /usr/bin/sample, or of Activity Monitor's Sample Process, for `-i`. */
#include <stdlib.h>
#include <string.h>

#include "collectors/readers.h"
#include "collectors/sample/graph.h"

static bool recognises(const char *head, size_t size)
{
    char *text = xstrndup(head, size);
    bool is_report = strstr(text, "Analysis of sampling ");
    free(text);
    return is_report;
}

static void *open_reader(const struct reader_options *options)
{
    return graph_open(options, (struct graph_window){0});
}

static int feed(void *graph, const char *bytes, size_t size, struct batch *batch,
                struct error *error)
{
    (void)batch;
    return graph_feed(graph, bytes, size, error);
}

static int finish(void *graph, struct batch *batch, struct error *error)
{
    int64_t paths = graph_finish(graph, batch, error);
    if (paths < 0)
        return -1;
    batch_add_fact(batch, FACT_START, NULL, 0);
    graph_state_target(graph, batch);
    if (paths == 0)
        batch_add_notice(batch, "No thread was running in this report; --waiting shows them all.");
    return 0;
}

static void close_reader(void *graph)
{
    graph_close(graph);
}

const struct reader_type sample_reader = {
    .description = "a report of sample",
    .recognises = recognises,
    .open = open_reader,
    .feed = feed,
    .finish = finish,
    .close = close_reader,
};
