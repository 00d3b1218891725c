#include "tui/views/frame_graph.h"

#include <stdlib.h>

#include "core/hitches/frame_summary.h"

enum {
    LABEL_WIDTH = 7,
    LEGEND_WIDTH = 16,
    TALLEST_PERIODS = 4, /* one long hang must not flatten all the rest */
};

struct frame_graph frame_graph_build(const struct view_context *context)
{
    struct range range = {time_later(context->extent.start_ns, context->timeline.start_ns),
                          context->extent.end_ns + 1};
    struct frame_graph graph = {frame_percentiles(context->run, range),
                                context->run->facts[FACT_FRAME_PERIOD].number, range};
    if (graph.period_ns <= 0)
        graph.period_ns = graph.percentiles.p50_ns;
    return graph;
}

/* A column shows the longest frame that was on the screen during it. */
static int64_t *longest_by_column(const struct frame_graph *graph, const struct run *run,
                                  int columns)
{
    const struct frame_times *times = markers_frame_times(run->markers);
    int64_t *longest = xcalloc((size_t)columns, sizeof *longest);
    double per_ns = columns / (double)range_length(graph->range);
    for (const struct frame_time *frame = times->recent; frame < times->recent + times->count;
         frame++) {
        struct range shown = range_overlap(
            (struct range){frame->end_ns - frame->length_ns, frame->end_ns}, graph->range);
        if (!range_length(shown))
            continue;
        int last = (int)((double)(shown.end_ns - 1 - graph->range.start_ns) * per_ns);
        for (int column = (int)((double)(shown.start_ns - graph->range.start_ns) * per_ns);
             column <= last && column < columns; column++)
            longest[column] = time_later(longest[column], frame->length_ns);
    }
    return longest;
}

static void draw_legend(const struct frame_graph *graph, int64_t top_ns,
                        const struct canvas *canvas)
{
    struct span span = {0, canvas->columns - LEGEND_WIDTH + 1, 0};
    canvas_printf(canvas, span, STYLE_PLAIN, "p99    %s",
                  label_duration(graph->percentiles.p99_ns).text);
    span.row++;
    canvas_printf(canvas, span, STYLE_PLAIN, "median %s",
                  label_duration(graph->percentiles.p50_ns).text);
    canvas_printf(canvas, (struct span){0, 0, LABEL_WIDTH}, STYLE_DIM, "%.0f ms",
                  (double)top_ns / NS_PER_MS);
    canvas_text(canvas, (struct span){canvas->rows - 1, 0, LABEL_WIDTH}, STYLE_DIM, "frame");
}

void frame_graph_draw(const struct frame_graph *graph, const struct run *run,
                      const struct canvas *canvas)
{
    int columns = canvas->columns - LABEL_WIDTH - LEGEND_WIDTH;
    if (columns <= 0 || graph->period_ns <= 0 || canvas->rows <= 0)
        return;
    double top_ns = fmin((double)time_later(graph->percentiles.worst_ns, graph->period_ns),
                         (double)graph->period_ns * TALLEST_PERIODS);
    int64_t *longest = longest_by_column(graph, run, columns);
    for (int column = 0; column < columns; column++) {
        double height = fmin((double)longest[column] / top_ns, 1) * canvas->rows;
        enum style style =
            longest[column] - graph->period_ns >= graph->period_ns / 2 ? STYLE_HOT : STYLE_GOOD;
        for (int level = 0; level < height; level++)
            canvas_text(canvas, (struct span){canvas->rows - 1 - level, LABEL_WIDTH + column, 1},
                        style, canvas_level(canvas, fmin(height - level, 1)));
    }
    free(longest);
    draw_legend(graph, (int64_t)top_ns, canvas);
}
