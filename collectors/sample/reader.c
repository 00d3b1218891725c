/* A saved report of /usr/bin/sample, or of Activity Monitor's Sample Process, for `-i`. */
#include <stdlib.h>
#include <string.h>

#include "collectors/readers.h"
#include "collectors/sample/report.h"

static bool recognises(const char *head, size_t size)
{
    char *text = xstrndup(head, size);
    bool is_report = strstr(text, "Analysis of sampling ") ||
                     (strstr(text, "Call graph:") && strstr(text, " Thread_"));
    free(text);
    return is_report;
}

static void *open_reader(const struct reader_options *options)
{
    return sample_report_open(options->name,
                              (struct graph_window){.keep_mangled = options->keep_mangled});
}

static int feed(void *report, const char *bytes, size_t size, struct batch *batch,
                struct error *error)
{
    return sample_report_feed(report, bytes, size, batch, error);
}

static int finish(void *report, struct batch *batch, struct error *error)
{
    return sample_report_finish(report, batch, error);
}

static void close_reader(void *report)
{
    sample_report_close(report);
}

const struct reader_type sample_reader = {
    .description = "a report of sample",
    .may_follow_text = true,
    .recognises = recognises,
    .open = open_reader,
    .feed = feed,
    .finish = finish,
    .close = close_reader,
};
