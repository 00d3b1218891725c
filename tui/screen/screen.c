#include "tui/screen/screen.h"

#include <stdarg.h>
#include <string.h>

#include "tui/cli/message.h"
#include "tui/reports/report.h"
#include "tui/screen/ssh_pipe.h"
#include "tui/screen/state.h"

enum {
    MESSAGE_MS = 10000,
    NOTICES_LIMIT = 32 * 1024,
    OUTPUT_LIMIT = 1024 * 1024,
};

const struct view_type *const view_types[VIEW_COUNT] = {
    [VIEW_TOP] = &top_view,         [VIEW_TREE] = &tree_view,         [VIEW_FLAME] = &flame_view,
    [VIEW_THREADS] = &threads_view, [VIEW_FRAMES] = &frames_view,     [VIEW_OUTPUT] = &output_view,
    [VIEW_SYMBOL] = &symbol_view,   [VIEW_ANNOTATE] = &annotate_view, [VIEW_HELP] = &help_view,
};

static void redraw(void *context)
{
    struct screen *screen = context;
    if (screen->terminal)
        terminal_redraw(screen->terminal);
}

/* A message that is still on the screen stays above the new one, unless the two are long. */
void screen_say(struct screen *screen, const char *format, ...)
{
    struct error said;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(said.text, sizeof said.text, format, arguments);
    va_end(arguments);
    if (screen->message.size + strlen(said.text) > 400)
        buffer_release(&screen->message);
    buffer_printf(&screen->message, "%s\n", said.text);
    screen->message_until_ms = uv_now(screen->scene.loop) + MESSAGE_MS;
}

void screen_update_view(struct screen *screen)
{
    enum view_id front = screen_front(screen);
    if (screen->updated != front && view_types[screen->updated]->leave)
        view_types[screen->updated]->leave(screen->views[screen->updated]);
    screen->updated = front;
    view_types[front]->update(screen->views[front], &screen->scene);
    redraw(screen);
}

void screen_query(struct screen *screen)
{
    focus_query(&screen->focus, &screen->scene, false);
    screen_update_view(screen);
}

static void close_terminal(struct screen *screen)
{
    if (screen->terminal)
        terminal_close(screen->terminal);
    screen->terminal = NULL;
    if (!uv_is_closing((uv_handle_t *)&screen->refresh))
        uv_close((uv_handle_t *)&screen->refresh, NULL);
    if (!watch_status(&screen->watch) || watch_status(&screen->watch)->has_ended)
        watch_close(&screen->watch);
}

void screen_quit(struct screen *screen)
{
    close_terminal(screen);
    watch_quit(&screen->watch);
}

static void on_interrupted(void *context)
{
    close_terminal(context);
}

static void on_lost(void *context)
{
    struct screen *screen = context;
    close_terminal(screen);
    watch_stop(&screen->watch, STOP_NOW);
}

static void on_refresh(uv_timer_t *timer)
{
    struct screen *screen = timer->data;
    if (watch_take_news(&screen->watch) && watch_has_had_enough(&screen->watch))
        watch_stop(&screen->watch, STOP_FINISH);
    if (screen->is_frozen)
        return;
    if (uv_now(timer->loop) >= screen->message_until_ms)
        buffer_release(&screen->message);
    focus_query(&screen->focus, &screen->scene, true);
    screen_update_view(screen);
}

/* Between refreshes, only the first samples and a new phase are worth a frame. */
static void on_changed(void *context)
{
    struct screen *screen = context;
    const struct session_status *status = watch_status(&screen->watch);
    if (!screen->terminal || screen->is_frozen)
        return;
    if (!screen->has_drawn_samples && run_has_samples(screen->scene.run)) {
        screen_query(screen);
        screen->has_drawn_samples = screen->focus.unfiltered->path_count > 0;
    } else if (strcmp(screen->drawn_phase, status->phase) != 0) {
        redraw(screen);
    }
    memcpy(screen->drawn_phase, status->phase, sizeof screen->drawn_phase);
}

static void on_notice(void *context, const char *text)
{
    struct screen *screen = context;
    if (uv_is_closing((uv_handle_t *)&screen->refresh)) {
        message_print(text);
        return;
    }
    scrollback_add(&screen->notices, text, strlen(text), NOTICES_LIMIT);
    scrollback_add(&screen->notices, "\n", 1, NOTICES_LIMIT);
    screen_say(screen, "%s", text);
    if (!screen->is_frozen)
        redraw(screen);
}

static void on_output(void *context, const char *bytes, size_t size)
{
    struct screen *screen = context;
    scrollback_add(&screen->output, bytes, size, OUTPUT_LIMIT);
    screen->scene.output_dropped_lines = screen->output.dropped_lines;
}

/* What -n or --duration ends leaves its result behind, where the screen was. */
static void leave_with_report(struct screen *screen)
{
    close_terminal(screen);
    report_print(stdout, screen->watch.options, screen->scene.run,
                 &(struct lens){LENS_WHOLE, .is_over = true}, screen->watch.baseline);
}

static void on_ended(void *context)
{
    struct screen *screen = context;
    const struct watch *watch = &screen->watch;
    bool has_nothing_to_show =
        watch->has_failed && (!run_has_samples(watch->run) || watch->baseline_is_refused);
    bool has_set_end = watch->options->request.duration_ns || watch->options->refreshes;
    if (!screen->terminal || has_nothing_to_show) {
        close_terminal(screen);
        return;
    }
    if (has_set_end) {
        leave_with_report(screen);
        return;
    }
    if (watch->has_failed)
        on_notice(screen, watch->error.text);
    uv_timer_stop(&screen->refresh);
    struct lens *lens = &screen->focus.lens;
    lens->is_over = true;
    if (lens->mode != LENS_PINNED)
        lens_release(lens);
    if (!screen->is_frozen)
        screen_query(screen);
}

static void on_suspended(void *context, bool is_suspended)
{
    struct screen *screen = context;
    if (screen->terminal)
        terminal_suspend(screen->terminal, is_suspended);
}

static void on_draw(void *context, const struct canvas *canvas)
{
    screen_draw(context, canvas);
}

static void on_key(void *context, int key)
{
    screen_take_key(context, key);
}

static void set_scene(struct screen *screen)
{
    const struct watch *watch = &screen->watch;
    const struct options *options = watch->options;
    struct scene *scene = &screen->scene;
    scene->request = &options->request;
    scene->run = watch->run;
    scene->marker_ns = -1;
    scene->output = options->request.target == TARGET_COMMAND ? &screen->output.text : NULL;
    scene->notices = &screen->notices.text;
    scene->order = options->order;
    scene->redraw = redraw;
    scene->redraw_context = screen;
    snprintf(scene->search, sizeof scene->search, "%s", options->search);

    screen->focus.filter = options->filter;
    screen->focus.lens = options_lens(options);
    if (!watch_status(watch)->is_live)
        screen->focus.lens.mode = LENS_WHOLE;
    focus_query(&screen->focus, scene, false);
    if (watch->baseline)
        focus_set_baseline(&screen->focus, scene, run_totals(watch->baseline), watch->baseline);
}

static int start(struct screen *screen, uv_loop_t *loop, const struct options *options)
{
    const struct front front = {screen,   on_changed,     on_notice,   on_output,
                                on_ended, on_interrupted, on_suspended};
    if (options->request.input && strcmp(options->request.input, "-") == 0)
        ssh_pipe_claim_terminal();
    if (watch_start(&screen->watch, loop, options, &front) < 0)
        return -1;
    set_scene(screen);
    struct error error;
    const struct terminal_hooks hooks = {screen, on_draw, on_key, on_lost};
    screen->terminal = terminal_open(loop, options->ascii, &hooks, &error);
    if (!screen->terminal) {
        watch_fail(&screen->watch, &error);
        return -1;
    }
    screen_update_view(screen);
    uint64_t refresh_ms = (uint64_t)(options->request.refresh_ns / NS_PER_MS);
    uv_timer_start(&screen->refresh, on_refresh, refresh_ms, refresh_ms);
    return 0;
}

int screen_run(uv_loop_t *loop, const struct options *options)
{
    struct screen screen = {.scene.loop = loop, .trail = {VIEW_TOP}, .trail_length = 1};
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        screen.views[id] = view_types[id]->create();
    uv_timer_init(loop, &screen.refresh);
    screen.refresh.data = &screen;
    if (start(&screen, loop, options) < 0)
        close_terminal(&screen);

    /* A view's background work must not keep xctop alive, so views go before the loop is dry. */
    while (screen.terminal && uv_run(loop, UV_RUN_ONCE))
        continue;
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        view_types[id]->destroy(screen.views[id]);
    uv_run(loop, UV_RUN_DEFAULT);

    focus_release(&screen.focus);
    buffer_release(&screen.message);
    buffer_release(&screen.notices.text);
    buffer_release(&screen.output.text);
    return watch_finish(&screen.watch);
}
