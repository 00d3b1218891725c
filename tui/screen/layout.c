/* Shares the rows out among the header, the meters, the view, messages and the key hints. */
#include <string.h>

#include "tui/meters/meter.h"
#include "tui/screen/state.h"

enum {
    METER_COUNT = 4,
    FEWEST_VIEW_ROWS = 5,
    GAP = 2,
};

static const struct meter_type *const meters[METER_COUNT] = {&cores_meter, &activity_meter,
                                                             &clock_meter, &frames_meter};

/* Each meter gets a row before any gets two: first the cores, then the frames. */
static void share_rows(const struct view_context *context, int columns, int room,
                       int rows[METER_COUNT])
{
    static const int by_importance[METER_COUNT] = {0, 3, 1, 2};
    int wanted[METER_COUNT];
    for (int i = 0; i < METER_COUNT; i++)
        wanted[i] = meters[i]->rows(context, columns);
    for (int round = 0; room > 0 && round < 16; round++) {
        for (int i = 0; i < METER_COUNT && room > 0; i++) {
            int meter = by_importance[i];
            if (rows[meter] < wanted[meter]) {
                rows[meter]++;
                room--;
            }
        }
    }
}

/* Returns the rows that they took. The view keeps more than half of the canvas. */
static int draw_meters(const struct view_context *context, const struct canvas *canvas)
{
    int for_view =
        canvas->rows * 3 / 5 > FEWEST_VIEW_ROWS ? canvas->rows * 3 / 5 : FEWEST_VIEW_ROWS;
    int rows[METER_COUNT] = {0};
    share_rows(context, canvas->columns, canvas->rows - for_view, rows);
    int row = 0;
    for (int i = 0; i < METER_COUNT; row += rows[i++]) {
        struct canvas band = canvas_band(canvas, row, rows[i]);
        if (rows[i] > 0)
            meters[i]->draw(context, &band);
    }
    return row;
}

static const char *why_empty_after_end(const struct screen *screen)
{
    const struct run *run = screen->context.run;
    if (markers_in(run->markers, RANGE_ALL).count)
        return "There are no samples, only markers. Press 5 to list them.";
    if (screen->context.request->target == TARGET_FILE)
        return "There are no samples in this input.";
    if (screen->output.text.size)
        return "The command ended before it was sampled. Press 6 for its output; --repeat runs it "
               "many times.";
    return "The target ended before it was sampled on a CPU.";
}

static const char *why_empty(const struct screen *screen)
{
    const struct session_status *status = app_status(&screen->app);
    const struct profile *unfiltered = screen->query.unfiltered;
    if (unfiltered->stack_total_count)
        return "Nothing in this range passes the zoom and the hidden frames. Esc zooms out; K, U "
               "and y show frames again.";
    if (screen->query.shown_time_selection.mode == TIME_PINNED)
        return unfiltered->covered_ns ? "Nothing ran on a CPU in this range. L goes back."
                                      : "The sampler was not watching in this range. L goes back.";
    if (status->has_ended && !run_has_samples(screen->context.run))
        return why_empty_after_end(screen);
    if (unfiltered->covered_ns)
        return "No samples in this range: the target has not been on a CPU.";
    return NULL;
}

static void draw_view(const struct screen *screen, const struct canvas *canvas)
{
    enum view_id front = screen_front(screen);
    const struct view_context *context = &screen->context;
    if (context->profile->stack_total_count || !view_types[front]->needs_samples) {
        view_types[front]->draw(screen->views[front], context, canvas);
        return;
    }
    const char *phase = app_status(&screen->app)->phase;
    if (why_empty(screen))
        canvas_wrap(canvas, 1, STYLE_PLAIN, why_empty(screen));
    else
        canvas_printf(canvas, (struct span){1, 0, 0}, STYLE_PLAIN, "Waiting for samples%s%s",
                      *phase ? ": " : ".", phase);
}

/* Draws "/ filter  f freeze" with the keys picked out, as far as whole hints fit before `end`. */
static int draw_hints(const struct canvas *canvas, int column, int end, const char *hints)
{
    while (*hints) {
        const char *gap = strstr(hints, "  ");
        int length = gap ? (int)(gap - hints) : (int)strlen(hints);
        int key_length = (int)strcspn(hints, " ");
        if (column + length > end)
            break;
        column += canvas_printf(canvas, (struct span){0, column, 0}, STYLE_ACCENT, "%.*s",
                                key_length, hints);
        column += canvas_printf(canvas, (struct span){0, column, 0}, STYLE_PLAIN, "%.*s",
                                length - key_length, hints + key_length);
        column += GAP;
        hints += length + (gap ? GAP : 0);
    }
    return column;
}

/* With little room, only the view in front has its name. */
static int draw_tabs(const struct screen *screen, const struct canvas *canvas, bool with_names)
{
    enum view_id front = screen_front(screen);
    int column = 0;
    for (enum view_id id = 0; id < VIEW_COUNT; id++) {
        bool has_key = id < VIEW_OUTPUT || (id == VIEW_OUTPUT && screen->context.output);
        const char digit[] = {has_key ? (char)('1' + id) : '\0', ' ', '\0'};
        struct span span = {0, column, 0};
        if (id == front) {
            column +=
                canvas_printf(canvas, span, STYLE_SELECTED, "%s%s", digit, view_types[id]->name);
            column += 1 + with_names;
        } else if (has_key) {
            column += canvas_text(canvas, span, STYLE_ACCENT, digit);
            if (with_names)
                column += canvas_text(canvas, (struct span){0, column, 0}, STYLE_PLAIN,
                                      view_types[id]->name) +
                          GAP;
        }
    }
    return column + !with_names;
}

static void draw_footer(const struct screen *screen, const struct canvas *canvas)
{
    static const char always[] = "? help  q quit";
    enum view_id front = screen_front(screen);
    int end = canvas->columns - (int)strlen(always);
    /* The first view introduces the others; they need the room for their own keys. */
    bool with_names = end >= (front == VIEW_TOP ? 64 : 120);
    int column = draw_tabs(screen, canvas, with_names);
    const char *own = view_types[front]->hints ? view_types[front]->hints : "";
    const char *general = screen->query.time_selection.is_over ? "/ filter" : "/ filter  f freeze";
    if (screen->is_frozen || screen->query.time_selection.mode == TIME_PINNED)
        column = draw_hints(canvas, column, end - GAP,
                            screen->query.time_selection.is_over ? "L all" : "L live");
    column = draw_hints(canvas, column, end - GAP, front == VIEW_TOP ? general : own);
    if (front != VIEW_HELP)
        draw_hints(canvas, column, end - GAP, front == VIEW_TOP ? own : general);
    draw_hints(canvas, end, canvas->columns, always);
}

static int message_rows(const struct screen *screen, const struct canvas *body)
{
    struct canvas nowhere = canvas_band(body, 0, 0);
    int rows = canvas_wrap(&nowhere, 0, STYLE_PLAIN, buffer_text(&screen->message));
    return rows < body->rows / 2 ? rows : body->rows / 2;
}

void screen_draw(const struct screen *screen, const struct canvas *canvas)
{
    int row = screen_draw_header(screen, canvas);
    struct canvas body = canvas_band(canvas, row, canvas->rows - 1 - row);
    row = screen_front(screen) == VIEW_HELP ? 0 : draw_meters(&screen->context, &body);

    int for_message = message_rows(screen, &body);
    struct canvas view = canvas_band(&body, row, body.rows - row - for_message);
    struct canvas message = canvas_band(&body, body.rows - for_message, for_message);
    if (view.rows > 0)
        draw_view(screen, &view);
    canvas_wrap(&message, 0, STYLE_WARM, buffer_text(&screen->message));

    struct canvas footer = canvas_band(canvas, canvas->rows - 1, 1);
    if (screen->prompt.purpose != ACTION_NONE)
        prompt_draw(&screen->prompt, &footer);
    else
        draw_footer(screen, &footer);
}
