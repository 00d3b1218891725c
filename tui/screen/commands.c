/* What keys do when the view in front ignores them. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/label.h"
#include "core/base/text.h"
#include "core/hitches/explain.h"
#include "core/hitches/frame_summary.h"
#include "tui/screen/state.h"
#include "tui/views/cells.h"

/* A view that is open behind the front one is returned to, so the chain has no cycle. */
static void open_view(struct screen *screen, const struct view_type *type)
{
    struct view *view = screen->views;
    while (view->type != type)
        view++;
    const struct view *open = screen->front;
    while (open && open != view)
        open = open->behind;
    if (!open)
        view->behind = screen->front;
    screen->front = view;
    screen_update_view(screen);
}

static void leave_view(struct screen *screen)
{
    screen->front = screen->front->behind;
    screen_update_view(screen);
}

static void set_search(struct screen *screen, const char *text)
{
    snprintf(screen->context.search, sizeof screen->context.search, "%s", text);
    screen_update_view(screen);
}

static void zoom(struct screen *screen, enum zoom_kind kind)
{
    static const char *const names[] = {
        [ZOOM_IMAGE] = "image", [ZOOM_THREAD] = "thread", [ZOOM_PROCESS] = "process"};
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

static void toggle_baseline(struct screen *screen)
{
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

static void change_range(struct screen *screen, enum action action)
{
    struct time_selection *time_selection = &screen->query.time_selection;
    const struct run *run = screen->context.run;
    /* Sampling goes on while the screen is frozen, so start from the range that it shows. */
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

static void toggle_freeze(struct screen *screen)
{
    screen->is_frozen = !screen->is_frozen && !screen->query.time_selection.is_over;
    if (!screen->is_frozen)
        screen_query(screen);
}

/* Frames explains the marker itself. In any other view the verdict is a message. */
static void show_marker(struct screen *screen, const struct event *marker)
{
    struct view_context *context = &screen->context;
    context->marker_ns = marker->time_ns;
    time_selection_pin(&screen->query.time_selection, marker_making(marker));
    screen_query(screen);
    if (screen->front->type == &frames_view)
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

static void go_back(struct screen *screen)
{
    const struct query *query = &screen->query;
    if (screen->front->behind)
        leave_view(screen);
    else if (screen->context.search[0])
        set_search(screen, "");
    else if (query->zoom_count)
        zoom(screen, query->zooms[query->zoom_count - 1].kind);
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

/* No shell has seen what was typed, so "~/" is expanded here. */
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

static void run_command(struct screen *screen, const struct binding *binding)
{
    struct view_context *context = &screen->context;
    enum action action = binding->action;
    switch (action) {
    case ACTION_VIEW:
        screen->front = NULL;
        open_view(screen, binding->view);
        break;
    case ACTION_ANNOTATE:
        if (context->selection.symbol_key)
            open_view(screen, binding->view);
        else
            screen_say(screen, "Select a symbol first.");
        break;
    case ACTION_HELP:
        if (screen->front->type == binding->view)
            leave_view(screen);
        else
            open_view(screen, binding->view);
        break;
    case ACTION_SORT:
        context->order = next_order(context->order);
        screen_update_view(screen);
        break;
    case ACTION_UNITS:
        context->as_time = !context->as_time;
        screen_update_view(screen);
        break;
    case ACTION_BACK:
        go_back(screen);
        break;
    case ACTION_SEARCH:
    case ACTION_SAVE:
    case ACTION_EXPORT:
        ask(screen, action);
        break;
    case ACTION_ZOOM_IMAGE:
        zoom(screen, ZOOM_IMAGE);
        break;
    case ACTION_ZOOM_THREAD:
        zoom(screen, ZOOM_THREAD);
        break;
    case ACTION_ZOOM_PROCESS:
        zoom(screen, ZOOM_PROCESS);
        break;
    case ACTION_HIDE_KERNEL:
    case ACTION_HIDE_USER:
    case ACTION_HIDE_SYSTEM:
        hide(screen, action);
        break;
    case ACTION_BASELINE:
        toggle_baseline(screen);
        break;
    case ACTION_LEFT:
    case ACTION_RIGHT:
    case ACTION_EARLIER:
    case ACTION_LATER:
    case ACTION_WIDEN:
    case ACTION_NARROW:
        change_range(screen, action);
        break;
    case ACTION_LIVE:
    case ACTION_RESET:
        go_live(screen, action);
        break;
    case ACTION_NEXT_MARKER:
    case ACTION_PREVIOUS_MARKER:
        step_to_marker(screen, action);
        break;
    case ACTION_FREEZE:
        toggle_freeze(screen);
        break;
    case ACTION_REPAINT:
        terminal_repaint(screen->terminal);
        break;
    case ACTION_QUIT:
        screen_quit(screen);
        break;
    case ACTION_NONE:
    case ACTION_UP:
    case ACTION_DOWN:
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
    case ACTION_FIRST:
    case ACTION_LAST:
    case ACTION_OPEN:
    case ACTION_GROUP:
    case ACTION_COUNTERS:
    case ACTION_TOGGLE:
    case ACTION_HEAVIEST:
    case ACTION_INVERT:
    case ACTION_FOCUS:
    case ACTION_RECURSION:
    case ACTION_RENDER_THREAD:
        break; /* only views act on these */
    }
}

static void perform(struct screen *screen, const struct binding *binding)
{
    struct view_context *context = &screen->context;
    switch (screen->front->type->act(screen->front->state, context, binding->action)) {
    case REACTION_IGNORED:
        run_command(screen, binding);
        break;
    case REACTION_REDRAW:
        break;
    case REACTION_OPEN_SYMBOL:
        open_view(screen, &symbol_view);
        break;
    case REACTION_ZOOM_IMAGE:
        zoom(screen, ZOOM_IMAGE);
        break;
    case REACTION_ZOOM_THREAD:
        zoom(screen, ZOOM_THREAD);
        break;
    case REACTION_ZOOM_PROCESS:
        zoom(screen, ZOOM_PROCESS);
        break;
    case REACTION_SHOW_MARKER: {
        struct marker_list list = markers_in(
            context->run->markers, (struct range){context->marker_ns, context->marker_ns + 1});
        if (list.count)
            show_marker(screen, &list.events[0]);
        break;
    }
    }
}

void screen_take_key(struct screen *screen, int key)
{
    terminal_redraw(screen->terminal);
    buffer_release(&screen->message);
    if (screen->prompt.purpose != ACTION_NONE)
        type_into_prompt(screen, key);
    else if (binding_of_key(key))
        perform(screen, binding_of_key(key));
}
