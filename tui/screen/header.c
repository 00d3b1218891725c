/* The top of the screen: the target and range, and below them any filters and caveats. */
#include <string.h>

#include "core/base/label.h"
#include "tui/reports/headline.h"
#include "tui/screen/state.h"

#define NOTEWORTHY_AGE_NS (2 * NS_PER_S)

enum {
    GAP = 2,
    SHORTEST_CUT_PHRASE = 16,
};

static int width_of(const struct canvas *canvas, const struct phrases *phrases)
{
    int width = -GAP;
    for (size_t i = 0; i < phrases->count; i++)
        width += canvas_measure(canvas, phrases->items[i].text) + GAP;
    return width;
}

static void drop_least_important(struct phrases *phrases)
{
    size_t least = 0;
    for (size_t i = 1; i < phrases->count; i++)
        if (phrases->items[i].rank >= phrases->items[least].rank)
            least = i;
    phrases->count--;
    memmove(&phrases->items[least], &phrases->items[least + 1],
            (phrases->count - least) * sizeof phrases->items[0]);
}

/* The first phrase is a name, and is cut short before any other is dropped. */
static void draw_phrases(const struct canvas *canvas, struct span span, struct phrases *phrases,
                         bool first_is_name)
{
    int first_width = phrases->count ? canvas_measure(canvas, phrases->items[0].text) : 0;
    int spare =
        first_is_name && first_width > SHORTEST_CUT_PHRASE ? first_width - SHORTEST_CUT_PHRASE : 0;
    while (phrases->count > 1 && width_of(canvas, phrases) - spare > span.width)
        drop_least_important(phrases);
    int excess = width_of(canvas, phrases) - span.width;
    int end = span.column + span.width;
    for (size_t i = 0; i < phrases->count && span.column < end; i++) {
        const struct phrase *phrase = &phrases->items[i];
        bool is_name = i == 0 && first_is_name;
        span.width = is_name && spare && excess > 0 ? first_width - excess : end - span.column;
        enum style style = is_name ? STYLE_BOLD : STYLE_PLAIN;
        span.column +=
            canvas_text(canvas, span, phrase->is_warning ? STYLE_WARM : style, phrase->text) + GAP;
    }
}

struct badge {
    struct label label;
    enum style style;
};

static struct badge badge_of(const struct screen *screen)
{
    const struct session_status *status = app_status(&screen->app);
    struct badge badge = {{"ended"}, STYLE_BOLD};
    if (screen->is_frozen)
        return (struct badge){{"frozen"}, STYLE_SELECTED};
    if (status->has_failed)
        return (struct badge){{"failed"}, STYLE_HOT};
    if (screen->query.time_selection.mode == TIME_PINNED && status->is_live && !status->has_ended)
        return (struct badge){{"past"}, STYLE_SELECTED};
    if (!status->has_ended)
        return status->is_live ? (struct badge){{"live"}, STYLE_GOOD}
                               : (struct badge){{"reading"}, STYLE_WARM};
    if (!status->is_live)
        return (struct badge){{"file"}, STYLE_BOLD};
    if (status->target_exited)
        snprintf(badge.label.text, sizeof badge.label.text,
                 status->exit_status ? "exited with %d" : "exited", status->exit_status);
    return badge;
}

static void draw_subject(const struct screen *screen, const struct canvas *canvas)
{
    struct badge badge = badge_of(screen);
    int end =
        canvas->columns - canvas_right(canvas, (struct span){0}, badge.style, badge.label.text);
    int column = 0;
    if (canvas->columns >= 60)
        column = canvas_text(canvas, (struct span){0}, STYLE_ACCENT, "xctop") + GAP;
    struct phrases phrases = {0};
    headline_add_subject(&phrases, screen->context.run, &screen->query.shown_time_selection,
                         screen->context.profile);
    draw_phrases(canvas, (struct span){0, column, end - GAP - column}, &phrases,
                 screen->context.run->facts[FACT_TARGET].text != NULL);
}

static void add_progress(struct phrases *phrases, const struct screen *screen)
{
    const struct session_status *status = app_status(&screen->app);
    if (status->has_ended || screen->is_frozen)
        return;
    if (status->phase[0])
        phrases_add(phrases, 1, false, "%s", status->phase);
    /* A stream from another machine is on that machine's clock. */
    struct range latest = history_recent(screen->context.run->history, RANGE_ALL.end_ns, 1);
    if (screen->context.request->target == TARGET_FILE || range_length(latest) == 0)
        return;
    int64_t age_ns = os_now_ns() - latest.end_ns;
    if (age_ns >= NOTEWORTHY_AGE_NS)
        phrases_add(phrases, 2, false, "data %s old",
                    label_duration(age_ns / NS_PER_S * NS_PER_S).text);
}

static void add_filters(struct phrases *phrases, const struct screen *screen)
{
    const struct query *query = &screen->query;
    const struct view_context *context = &screen->context;
    if (context->search[0])
        phrases_add(phrases, 0, true, "/%s", context->search);
    for (size_t i = 0; i < query->zoom_count; i++)
        phrases_add(phrases, 0, true, "%s", query->zooms[i].name);
    if (query->filter.metric == METRIC_WALL)
        phrases_add(phrases, 2, false,
                    query->filter.hide_idle ? "idle hidden (Z)" : "with idle waits");
    if (context->profile->filter.folds_inlined && context->profile->catalog->has_inlined)
        phrases_add(phrases, 2, false, "inlined folded (u)");
    if (query->filter.hide_system)
        phrases_add(phrases, 0, true, "own code only");
    else if (query->filter.hide_kernel)
        phrases_add(phrases, 0, true, "kernel hidden");
    else if (query->filter.hide_user)
        phrases_add(phrases, 0, true, "kernel only");
    if (context->baseline)
        phrases_add(phrases, 0, true, "against %s",
                    context->baseline_run == context->run ? "the baseline"
                                                          : screen->app.options->baseline_path);
}

int screen_draw_header(const struct screen *screen, const struct canvas *canvas)
{
    draw_subject(screen, canvas);
    struct phrases phrases = {0};
    add_filters(&phrases, screen);
    add_progress(&phrases, screen);
    headline_add_caveats(&phrases, screen->context.run, &screen->query.shown_time_selection,
                         screen->context.profile);
    draw_phrases(canvas, (struct span){1, 0, canvas->columns}, &phrases, false);
    return phrases.count ? 2 : 1;
}
