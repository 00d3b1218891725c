/* The time of each frame over the timeline, with the median and the 99th percentile. */
#pragma once

#include "tui/views/view.h"

/* What a drawing needs of the run, which goes on between two updates. */
struct frame_graph {
    struct frame_percentiles percentiles; /* without a count, there is no graph */
    int64_t period_ns;
    struct range range;
};

struct frame_graph frame_graph_build(const struct view_context *context);
void frame_graph_draw(const struct frame_graph *graph, const struct run *run,
                      const struct canvas *canvas);
