/* The markers of the run, and why the selected one's frame was late. */
#include <stdlib.h>

#include "core/base/map.h"
#include "core/base/text.h"
#include "core/hitches/frame_summary.h"
#include "tui/views/cells.h"
#include "tui/views/cursor.h"
#include "tui/views/verdict.h"

/* The clock's readings and the frames after it come in for about this long after a frame. */
#define SETTLING_NS (2 * NS_PER_S)

enum {
    TIME_WIDTH = 10,
    KIND_WIDTH = 11,
    DROPPED_WIDTH = 7,
    REMEMBERED_TOPS = 4096,
};

struct frames {
    struct batch *markers; /* a copy, since the run goes on between two updates */
    struct frame_summary summary;
    struct cursor cursor;
    const char *symbol_search; /* the search, unless it is about markers */

    struct explanation *explanation;
    uint32_t explained_id;
    uint64_t explained_thread_key;
    int64_t explained_complete_ns;

    struct map tops; /* a marker's id to its top symbol's name; "" if none stands out */
    struct string_pool top_names;
};

static void forget_tops(struct frames *frames)
{
    map_release(&frames->tops);
    string_pool_release(&frames->top_names);
    frames->top_names = (struct string_pool){0};
}

static void frames_release(void *view)
{
    struct frames *frames = view;
    batch_free(frames->markers);
    explanation_free(frames->explanation);
    forget_tops(frames);
}

static bool marker_matches(const struct event *marker, const char *search)
{
    return text_contains(marker->marker.label, search) ||
           text_contains(marker_kind_name(marker->marker.kind), search);
}

static void copy_markers(struct frames *frames, const struct view_context *context)
{
    struct marker_list all = markers_in(context->run->markers, RANGE_ALL);
    bool is_about_markers = false;
    for (size_t i = 0; i < all.count && !is_about_markers; i++)
        is_about_markers = marker_matches(&all.events[i], context->search);
    frames->symbol_search = is_about_markers ? "" : context->search;

    batch_free(frames->markers);
    frames->markers = batch_new();
    for (size_t i = 0; i < all.count; i++) {
        bool is_range = all.events[i].marker.id == context->marker_id;
        if (is_about_markers && !is_range && !marker_matches(&all.events[i], context->search))
            continue;
        struct event *copy = batch_add(frames->markers, EVENT_MARKER, 0, 0);
        *copy = all.events[i];
        copy->marker.label = batch_text(frames->markers, copy->marker.label);
    }
}

/* The marker that is the range; else the latest that starts before the range ends. */
static size_t row_to_select(const struct frames *frames, const struct view_context *context)
{
    const struct event *markers = frames->markers->events;
    size_t row = frames->markers->event_count - 1;
    for (size_t i = 0; i <= row; i++)
        if (markers[i].marker.id == context->marker_id)
            return i;
    while (row > 0 && !context->is_live && markers[row].time_ns >= context->profile->range.end_ns)
        row--;
    return row;
}

static void explain_selected(struct frames *frames, struct view_context *context)
{
    const struct event *marker = &frames->markers->events[frames->cursor.row];
    bool is_settled = frames->explained_complete_ns == context->run->complete_ns ||
                      frames->explained_complete_ns > event_range(marker).end_ns + SETTLING_NS;
    if (!frames->explanation || !is_settled || frames->explained_id != marker->marker.id ||
        frames->explained_thread_key != context->render_thread_key) {
        explanation_free(frames->explanation);
        frames->explanation = explain(context->run, marker, context->render_thread_key);
        frames->explained_id = marker->marker.id;
        frames->explained_thread_key = context->render_thread_key;
        frames->explained_complete_ns = context->run->complete_ns;
    }
    const struct explanation *explanation = frames->explanation;
    if (context->marker_id && explanation->suspects.count > 0) {
        const struct symbol *top =
            catalog_symbol(explanation->catalog, explanation->suspects.items[0].symbol);
        context->selection =
            (struct selection){.symbol_key = top->key, .image_key = top->image_key};
    }
}

static void frames_update(void *view, struct view_context *context)
{
    struct frames *frames = view;
    frames->summary = frame_summary(context->run, context->extent);
    copy_markers(frames, context);
    if (frames->tops.count > REMEMBERED_TOPS)
        forget_tops(frames);
    if (frames->markers->event_count > 0) {
        frames->cursor.row = row_to_select(frames, context);
        explain_selected(frames, context);
    }
}

static void draw_summary(const struct frames *frames, const struct view_context *context,
                         const struct canvas *canvas)
{
    const struct frame_summary *summary = &frames->summary;
    const char *source = context->run->facts[FACT_FRAME_SOURCE].text;
    const char *const phrases[] = {
        summary->count.text,
        summary->coverage.text,
        *summary->advice.text ? "not proven drops: --hitches shows those" : "",
        summary->hangs.text,
        summary->rate.text,
        summary->worst.text,
        summary->hitch_time.text,
        markers_forgotten(context->run->markers) ? "the oldest are not listed" : "",
    };
    struct span span = {0, 1, 0};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (*phrases[i] && span.column + canvas_measure(canvas, phrases[i]) <= canvas->columns)
            span.column += canvas_text(canvas, span, STYLE_BOLD, phrases[i]) + 2;
    if (source && span.column + canvas_measure(canvas, source) + 2 <= canvas->columns)
        canvas_printf(canvas, span, STYLE_DIM, "(%s)", source);
}

static void draw_no_markers(const struct view_context *context, const struct canvas *canvas)
{
    static const char sources[] =
        "Nothing is watching frames. Any one of these will:\n"
        "\n"
        "  --hitches      the system's own hitches and hangs (a Mac with Xcode)\n"
        "  --metal-hud    every frame of a Metal app that xctop launches\n"
        "  a frame feed   any program appends a line for each frame, with the time in\n"
        "                 nanoseconds, to the file in $XCTOP_FRAMES or --frames FILE\n"
        "\n"
        "xctop --demo shows what it looks like.";
    if (!context->run->facts[FACT_FRAME_SOURCE].text)
        canvas_wrap(canvas, 2, STYLE_PLAIN, sources);
    else if (markers_stats(context->run->markers, RANGE_ALL).watched_ns > 0)
        canvas_wrap(canvas, 2, STYLE_DIM, " No marker so far.");
}

/* `finder` is made when it is first needed, which after the first drawing is seldom. */
static const char *top_of(struct frames *frames, const struct run *run, const struct event *marker,
                          struct suspect_finder **finder)
{
    const char *top = map_get_pointer(&frames->tops, marker->marker.id);
    if (top || marker_making(marker).end_ns > run->complete_ns)
        return top ? top : "";
    if (!*finder)
        *finder = suspect_finder_new(run);
    struct suspects suspects = suspects_find(*finder, marker, EVERY_THREAD);
    top = "";
    if (suspects.count > 0 && suspect_stands_out(suspects.items))
        top = string_pool_add(
            &frames->top_names,
            catalog_symbol(history_catalog(run->history), suspects.items->symbol)->name);
    free(suspects.items);
    map_put_pointer(&frames->tops, marker->marker.id, top);
    return top;
}

static bool is_roomy(const struct canvas *canvas)
{
    return canvas->columns >= 60;
}

static void draw_marker(struct pen pen, const struct run *run, const struct event *marker,
                        const char *top)
{
    struct buffer at = {0};
    buffer_printf(&at, "%.3f s", (double)(marker->time_ns - run_extent(run).start_ns) / NS_PER_S);
    pen_number(&pen, TIME_WIDTH, STYLE_PLAIN, at.data);
    buffer_release(&at);
    pen.column++;
    enum marker_kind kind = marker->marker.kind;
    pen_text(&pen, KIND_WIDTH, kind == MARKER_SIGNPOST ? STYLE_ACCENT : STYLE_WARM,
             kind == MARKER_COMMIT ? "slow commit" : marker_kind_name(kind));
    pen_number(&pen, WEIGHT_WIDTH, STYLE_PLAIN, label_duration(marker_stall_ns(marker)).text);
    if (is_roomy(pen.canvas))
        pen_number(&pen, DROPPED_WIDTH, STYLE_PLAIN,
                   marker->marker.frames ? label_count(marker->marker.frames).text : "");
    pen.column++;
    const char *label = marker->marker.label;
    if (label) {
        int width = canvas_measure(pen.canvas, label) + 1;
        int room = *top ? pen_room(&pen) / 2 : pen_room(&pen);
        pen_text(&pen, width < room ? width : room, STYLE_ACCENT, label);
    }
    pen_name(&pen, pen_room(&pen), STYLE_PLAIN, top);
}

static void draw_heading(const struct canvas *canvas)
{
    struct pen pen = {.canvas = canvas};
    canvas_fill(canvas, (struct span){0}, STYLE_HEADING);
    pen_number(&pen, TIME_WIDTH, STYLE_HEADING, "At");
    pen.column++;
    pen_text(&pen, KIND_WIDTH, STYLE_HEADING, "Marker");
    pen_number(&pen, WEIGHT_WIDTH, STYLE_HEADING, "Took");
    if (is_roomy(canvas))
        pen_number(&pen, DROPPED_WIDTH, STYLE_HEADING, "Dropped");
    pen.column++;
    pen_text(&pen, pen_room(&pen), STYLE_HEADING, is_roomy(canvas) ? "Most above usual" : "In");
}

static void draw_list(struct frames *frames, const struct run *run, const struct canvas *canvas)
{
    size_t count = frames->markers->event_count;
    struct suspect_finder *finder = NULL;
    draw_heading(canvas);
    cursor_fit(&frames->cursor, count, canvas->rows - 1);
    size_t index = frames->cursor.first_shown;
    for (int row = 1; row < canvas->rows && index < count; row++, index++) {
        const struct event *marker = &frames->markers->events[index];
        draw_marker((struct pen){.canvas = canvas, .row = row}, run, marker,
                    top_of(frames, run, marker, &finder));
        if (index == frames->cursor.row)
            canvas_restyle(canvas, row, STYLE_SELECTED);
    }
    suspect_finder_free(finder);
}

static void frames_draw(void *view, const struct view_context *context, const struct canvas *canvas)
{
    struct frames *frames = view;
    draw_summary(frames, context, canvas);
    if (frames->markers->event_count == 0) {
        draw_no_markers(context, canvas);
        return;
    }
    int list_rows = canvas->rows >= 12 ? canvas->rows / 3 + 1 : 2;
    struct canvas list = canvas_band(canvas, 1, list_rows);
    struct canvas rest = canvas_band(canvas, 1 + list_rows, canvas->rows - 1 - list_rows);
    draw_list(frames, context->run, &list);
    verdict_draw(frames->explanation, context->profile->unit, frames->symbol_search, &rest);
}

static enum reaction frames_act(void *view, struct view_context *context, enum action action)
{
    struct frames *frames = view;
    size_t count = frames->markers->event_count;
    if (count == 0)
        return REACTION_IGNORED;
    if (action == ACTION_OPEN && context->marker_id)
        return frames->explanation->suspects.count ? REACTION_OPEN_SYMBOL : REACTION_REDRAW;
    if (action != ACTION_OPEN && !cursor_move(&frames->cursor, action, count))
        return REACTION_IGNORED;
    const struct event *marker = &frames->markers->events[frames->cursor.row];
    context->marker_id = marker->marker.id;
    return REACTION_SHOW_MARKER;
}

const struct view_type frames_view = {
    .name = "Frames",
    .hints = "Enter select  n next  N previous",
    .size = sizeof(struct frames),
    .release = frames_release,
    .update = frames_update,
    .draw = frames_draw,
    .act = frames_act,
};
