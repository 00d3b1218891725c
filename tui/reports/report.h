/* One report: a range of a run, as text or as a line of JSON. */
#pragma once

#include "core/base/buffer.h"
#include "core/run/compare.h"
#include "core/run/time_selection.h"
#include "tui/cli/options.h"

struct report {
    const struct run *run;
    const struct time_selection *time_selection;
    const struct profile *profile;
    struct range range; /* of the markers and readings that belong to it */

    /* The rows to show, in order. Without a baseline only their `row` means anything. */
    const struct change *lines;
    size_t line_count;
    unsigned row_limit;                  /* -E; 0 for none */
    const struct comparison *comparison; /* NULL without a baseline */
};

/* `baseline` may be NULL. The caller releases the result. */
struct buffer report_format(const struct options *options, const struct run *run,
                            const struct time_selection *time_selection,
                            const struct run *baseline);

/* From the samples' counters, or else the target's own; NAN without either. */
double report_ipc(const struct report *report);

void report_add_text(struct buffer *out, const struct report *report);
void report_add_json(struct buffer *out, const struct report *report);
