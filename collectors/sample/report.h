/*
 * Reads reports of /usr/bin/sample, also with other text before, between and after them. A report
 * lists its images last, so its events come only once the next begins, or at the finish.
 */
#pragma once

#include "collectors/sample/graph_events.h"

struct sample_report;

/* The name, and all that the window points to, outlive the reader. */
struct sample_report *sample_report_open(const char *name, struct graph_window window);

int sample_report_feed(struct sample_report *report, const char *bytes, size_t size,
                       struct batch *batch, struct error *error);
int sample_report_finish(struct sample_report *report, struct batch *batch, struct error *error);

void sample_report_close(struct sample_report *report);
