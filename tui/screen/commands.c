/* What keys do, where the view in front has no use for them. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/label.h"
#include "core/base/text.h"
#include "core/hitches/explain.h"
#include "core/hitches/frame_summary.h"
#include "tui/screen/state.h"

/* A view that is on the trail already is returned to, so the trail cannot grow without end. */
static void open_view(struct screen *screen, enum view_id id)
{
    size_t place = 0;
    while (place < screen->trail_length && screen->trail[place] != id)
        place++;
    screen->trail[place] = id;
    screen->trail_length = place + 1;
    screen_update_view(screen);
}

static void leave_view(struct screen *screen)
{
    screen->trail_length--;
    screen_update_view(screen);
}

static void switch_view(struct screen *screen, enum action action)
{
    screen->trail_length = 0;
    open_view(screen, (enum view_id)(action - ACTION_VIEW_TOP));
}

static void annotate(struct screen *screen, enum action action)
{
    (void)action;
    if (screen->context.selection.symbol_key)
        open_view(screen, VIEW_ANNOTATE);
    else
        screen_say(screen, "Select a symbol first.");
}

static void toggle_help(struct screen *screen, enum action action)
{
    (void)action;
    if (screen_front(screen) == VIEW_HELP)
        leave_view(screen);
    else
        open_view(screen, VIEW_HELP);
}

static void set_search(struct screen *screen, const char *text)
{
    snprintf(screen->context.search, sizeof screen->context.search, "%s", text);
    screen_update_view(screen);
}

static void zoom(struct screen *screen, enum action action)
{
    static const char *const names[] = {"image", "thread", "process"};
    enum zoom_kind kind = (enum zoom_kind)(action - ACTION_ZOOM_IMAGE);
    if (query_toggle_zoom(&screen->query, &screen->context, kind))
        screen_update_view(screen);
    else
        screen_say(screen, "The selection has no one %s to zoom into.", names[kind]);
}

static void hide(struct screen *screen, enum action action)
{
    struct filter *filter = &screen->query.filter;
    filter->hide_kernel = action == ACTION_HIDE_KERNEL && !filter->hide_kernel;
    filter->hide_user = action == ACTION_HIDE_USER && !filter->hide_user;
    filter->hide_system = action == ACTION_HIDE_SYSTEM && !filter->hide_system;
    query_refilter(&screen->query, &screen->context);
    screen_update_view(screen);
}

static void toggle_baseline(struct screen *screen, enum action action)
{
    (void)action;
    struct query *query = &screen->query;
    if (!query->baseline && query->unfiltered->stack_total_count == 0) {
        screen_say(screen, "This range has no samples to compare with.");
        return;
    }
    struct profile *copy =
        query->baseline ? NULL : profile_filter(query->unfiltered, &(struct filter){0});
    query_set_baseline(query, &screen->context, copy, screen->context.run);
    screen_update_view(screen);
}

static void restyle(struct screen *screen, enum action action)
{
    struct view_context *context = &screen->context;
    if (action == ACTION_UNITS)
        context->as_time = !context->as_time;
    else
        context->order = context->order == ORDER_NAME ? ORDER_SELF : context->order + 1;
    screen_update_view(screen);
}

static void change_range(struct screen *screen, enum action action)
{
    struct time_selection *time_selection = &screen->query.time_selection;
    const struct run *run = screen->context.run;
    /* The present has gone on behind a frozen screen, and the keys mean what is on it. */
    if (screen->is_frozen && screen->query.shown_time_selection.mode == TIME_RECENT)
        time_selection_pin(time_selection, screen->context.profile->range);
    if (action == ACTION_WIDEN || action == ACTION_NARROW)
        time_selection_resize(time_selection, run, action == ACTION_WIDEN ? 1 : -1);
    else
        time_selection_move(time_selection, run,
                            action == ACTION_RIGHT || action == ACTION_LATER ? 1 : -1);
    screen->context.marker_ns = -1;
    screen_query(screen);
}

static void go_live(struct screen *screen, enum action action)
{
    struct time_selection *time_selection = &screen->query.time_selection;
    if (action == ACTION_RESET && (time_selection->is_over || !app_status(&screen->app)->is_live)) {
        screen_say(screen, "There is nothing to reset: no more samples will come.");
        return;
    }
    if (action == ACTION_RESET)
        time_selection_reset(time_selection, screen->context.run);
    else if (time_selection->mode == TIME_PINNED)
        time_selection_release(time_selection);
    screen->is_frozen = false;
    screen->context.marker_ns = -1;
    screen_query(screen);
}

static void toggle_freeze(struct screen *screen, enum action action)
{
    (void)action;
    screen->is_frozen = !screen->is_frozen && !screen->query.time_selection.is_over;
    if (!screen->is_frozen)
        screen_query(screen);
}

/* Frames explains the marker itself. Any other view has it said at its foot. */
static void show_marker(struct screen *screen, const struct event *marker)
{
    struct view_context *context = &screen->context;
    context->marker_ns = marker->time_ns;
    time_selection_pin(&screen->query.time_selection, marker_making(marker));
    screen_query(screen);
    if (screen_front(screen) == VIEW_FRAMES)
        return;
    struct buffer verdict = {0};
    struct explanation *explanation = explain(context->run, marker, context->render_thread_key);
    explanation_add_verdict(explanation, &verdict);
    screen_say(screen, "%s, %s: %s", marker_kind_name(marker->marker.kind),
               label_duration(marker_stall_ns(marker)).text, buffer_text(&verdict));
    explanation_free(explanation);
    buffer_release(&verdict);
}

static void step_to_marker(struct screen *screen, enum action action)
{
    const struct view_context *context = &screen->context;
    bool is_pinned = screen->query.time_selection.mode == TIME_PINNED;
    /* From the present, both keys go to the latest. */
    bool forward =
        action == ACTION_NEXT_MARKER && (is_pinned || screen->query.time_selection.is_over);
    struct range among = RANGE_ALL;
    if (is_pinned && forward)
        among.start_ns =
            context->marker_ns >= 0 ? context->marker_ns + 1 : context->profile->range.start_ns;
    else if (is_pinned)
        among.end_ns =
            context->marker_ns >= 0 ? context->marker_ns : context->profile->range.end_ns;

    struct marker_list list = markers_in(context->run->markers, among);
    if (list.count)
        show_marker(screen, &list.events[forward ? 0 : list.count - 1]);
    else if (is_pinned)
        screen_say(screen, "There is no %s marker.", forward ? "later" : "earlier");
    else
        screen_say(screen, "There are no markers.");
}

static void go_back(struct screen *screen, enum action action)
{
    (void)action;
    const struct query *query = &screen->query;
    if (screen->trail_length > 1)
        leave_view(screen);
    else if (screen->context.search[0])
        set_search(screen, "");
    else if (query->zoom_count)
        zoom(screen, ACTION_ZOOM_IMAGE + query->zooms[query->zoom_count - 1].kind);
    else if (query->time_selection.mode == TIME_PINNED)
        go_live(screen, ACTION_LIVE);
}

static void ask(struct screen *screen, enum action action)
{
    if (action == ACTION_SEARCH) {
        prompt_open(&screen->prompt, action, "Filter:", screen->context.search);
        return;
    }
    char name[64];
    struct tm local;
    strftime(name, sizeof name,
             action == ACTION_SAVE ? "xctop-%Y%m%d-%H%M%S.xctop" : "xctop-%Y%m%d-%H%M%S.svg",
             localtime_r(&(time_t){time(NULL)}, &local));
    prompt_open(&screen->prompt, action,
                action == ACTION_SAVE ? "Save as:" : "Export (.svg .folded .pprof ...):", name);
}

/* No shell has seen what was typed, so "~/" is still as it is. */
static void save(struct screen *screen, const char *typed)
{
    const char *home = getenv("HOME");
    char *path =
        home && text_starts_with(typed, "~/") ? xasprintf("%s%s", home, typed + 1) : xstrdup(typed);
    struct error error;
    if (output_save(path, screen->context.run, screen->context.profile, &error) == 0)
        screen_say(screen, "Wrote %s.", path);
    else
        screen_say(screen, "%s", error.text);
    free(path);
}

static void type_into_prompt(struct screen *screen, int key)
{
    struct prompt *prompt = &screen->prompt;
    enum prompt_outcome outcome = prompt_take_key(prompt, key);
    if (prompt->purpose == ACTION_SEARCH)
        set_search(screen, outcome == PROMPT_CANCELLED ? "" : prompt->text);
    else if (outcome == PROMPT_ACCEPTED && prompt->text[0])
        save(screen, prompt->text);
    if (outcome != PROMPT_EDITING)
        prompt->purpose = ACTION_NONE;
}

static void repaint(struct screen *screen, enum action action)
{
    (void)action;
    terminal_repaint(screen->terminal);
}

static void quit(struct screen *screen, enum action action)
{
    (void)action;
    screen_quit(screen);
}

static void (*const commands[ACTION_QUIT + 1])(struct screen *, enum action) = {
    [ACTION_LEFT] = change_range,
    [ACTION_RIGHT] = change_range,
    [ACTION_BACK] = go_back,
    [ACTION_VIEW_TOP] = switch_view,
    [ACTION_VIEW_TREE] = switch_view,
    [ACTION_VIEW_FLAME] = switch_view,
    [ACTION_VIEW_THREADS] = switch_view,
    [ACTION_VIEW_FRAMES] = switch_view,
    [ACTION_VIEW_OUTPUT] = switch_view,
    [ACTION_ANNOTATE] = annotate,
    [ACTION_SEARCH] = ask,
    [ACTION_SORT] = restyle,
    [ACTION_UNITS] = restyle,
    [ACTION_ZOOM_IMAGE] = zoom,
    [ACTION_ZOOM_THREAD] = zoom,
    [ACTION_ZOOM_PROCESS] = zoom,
    [ACTION_HIDE_KERNEL] = hide,
    [ACTION_HIDE_USER] = hide,
    [ACTION_HIDE_SYSTEM] = hide,
    [ACTION_BASELINE] = toggle_baseline,
    [ACTION_EARLIER] = change_range,
    [ACTION_LATER] = change_range,
    [ACTION_WIDEN] = change_range,
    [ACTION_NARROW] = change_range,
    [ACTION_LIVE] = go_live,
    [ACTION_NEXT_MARKER] = step_to_marker,
    [ACTION_PREVIOUS_MARKER] = step_to_marker,
    [ACTION_FREEZE] = toggle_freeze,
    [ACTION_RESET] = go_live,
    [ACTION_SAVE] = ask,
    [ACTION_EXPORT] = ask,
    [ACTION_REPAINT] = repaint,
    [ACTION_HELP] = toggle_help,
    [ACTION_QUIT] = quit,
};

static void perform(struct screen *screen, enum action action)
{
    struct view_context *context = &screen->context;
    enum view_id front = screen_front(screen);
    enum reaction reaction = view_types[front]->act(screen->views[front], context, action);
    if (reaction == REACTION_IGNORED && commands[action]) {
        commands[action](screen, action);
    } else if (reaction == REACTION_OPEN_SYMBOL) {
        open_view(screen, VIEW_SYMBOL);
    } else if (reaction >= REACTION_ZOOM_IMAGE && reaction <= REACTION_ZOOM_PROCESS) {
        zoom(screen, ACTION_ZOOM_IMAGE + (reaction - REACTION_ZOOM_IMAGE));
    } else if (reaction == REACTION_SHOW_MARKER) {
        struct marker_list list = markers_in(
            context->run->markers, (struct range){context->marker_ns, context->marker_ns + 1});
        if (list.count)
            show_marker(screen, &list.events[0]);
    }
}

void screen_take_key(struct screen *screen, int key)
{
    terminal_redraw(screen->terminal);
    buffer_release(&screen->message);
    if (screen->prompt.purpose != ACTION_NONE)
        type_into_prompt(screen, key);
    else if (action_of_key(key) != ACTION_NONE)
        perform(screen, action_of_key(key));
}
