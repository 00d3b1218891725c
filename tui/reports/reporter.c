#include "tui/reports/reporter.h"

#include <errno.h>
#include <string.h>

#include "tui/cli/app.h"
#include "tui/cli/message.h"
#include "tui/reports/report.h"

struct reporter {
    struct app app;
    struct time_selection time_selection;
    uv_timer_t refresh;
    bool has_reported;
    bool output_is_closed;
};

static void print_report(struct reporter *reporter)
{
    struct app *app = &reporter->app;
    if (reporter->output_is_closed || app->baseline_is_refused)
        return;
    reporter->has_reported = true;
    if (report_print(stdout, app->options, app->run, &reporter->time_selection, app->baseline) == 0)
        return;
    reporter->output_is_closed = true;
    if (errno == EPIPE) {
        app_stop(app, STOP_NOW);
        return;
    }
    struct error error;
    error_set(&error, "cannot write the report: %s.", strerror(errno));
    app_fail(app, &error);
}

static void on_refresh(uv_timer_t *timer)
{
    struct reporter *reporter = timer->data;
    struct app *app = &reporter->app;
    bool reports_each = app->options->presentation == PRESENT_REPORTS;
    if (app->stops || !app_status(app)->is_live || !app_take_news(app))
        return;
    if (reports_each)
        print_report(reporter);
    if (app_has_had_enough(app))
        app_stop(app, reports_each && !app->output ? STOP_NOW : STOP_FINISH);
}

/* A live run that failed still reports what it gathered. A file that did must not seem whole. */
static bool has_result(const struct app *app)
{
    return !app->has_failed ||
           (app->options->request.target != TARGET_FILE && run_has_samples(app->run));
}

static void print_last_report(struct reporter *reporter)
{
    struct app *app = &reporter->app;
    if (app->options->presentation == PRESENT_NOTHING || !has_result(app))
        return;
    bool reports_each = app->options->presentation == PRESENT_REPORTS;
    if (reports_each && app_has_had_enough(app))
        return;
    if (!reporter->has_reported || app_status(app)->target_exited)
        reporter->time_selection = (struct time_selection){.mode = TIME_WHOLE, .is_over = true};
    else if (app->stops || !app_take_news(app))
        return;
    print_report(reporter);
}

static void close_handles(struct reporter *reporter)
{
    uv_close((uv_handle_t *)&reporter->refresh, NULL);
    app_close(&reporter->app);
}

static void on_ended(void *context)
{
    print_last_report(context);
    close_handles(context);
}

static void on_notice(void *context, const char *text)
{
    (void)context;
    message_print(text);
}

static void on_output(void *context, const char *bytes, size_t size)
{
    (void)context;
    fwrite(bytes, 1, size, stderr);
}

int reporter_run(uv_loop_t *loop, const struct options *options)
{
    struct reporter reporter = {.time_selection = options_time_selection(options)};
    uv_timer_init(loop, &reporter.refresh);
    reporter.refresh.data = &reporter;
    const struct frontend frontend = {
        .context = &reporter, .notice = on_notice, .output = on_output, .ended = on_ended};
    uint64_t refresh_ms = (uint64_t)(options->request.refresh_ns / NS_PER_MS);
    if (app_start(&reporter.app, loop, options, &frontend) == 0)
        uv_timer_start(&reporter.refresh, on_refresh, refresh_ms, refresh_ms);
    else
        close_handles(&reporter);
    uv_run(loop, UV_RUN_DEFAULT);
    return app_finish(&reporter.app);
}
