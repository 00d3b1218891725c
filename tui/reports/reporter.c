#include "tui/reports/reporter.h"

#include <errno.h>
#include <string.h>

#include "tui/cli/app.h"
#include "tui/cli/message.h"
#include "tui/reports/report.h"

struct reporter {
    struct watch watch;
    struct lens lens;
    uv_timer_t refresh;
    bool has_reported;
    bool output_is_closed;
};

static void print_report(struct reporter *reporter)
{
    struct watch *watch = &reporter->watch;
    if (reporter->output_is_closed || watch->baseline_is_refused)
        return;
    reporter->has_reported = true;
    if (report_print(stdout, watch->options, watch->run, &reporter->lens, watch->baseline) == 0)
        return;
    reporter->output_is_closed = true;
    if (errno == EPIPE) {
        watch_stop(watch, STOP_NOW);
        return;
    }
    struct error error;
    error_set(&error, "cannot write the report: %s.", strerror(errno));
    watch_fail(watch, &error);
}

static void on_refresh(uv_timer_t *timer)
{
    struct reporter *reporter = timer->data;
    struct watch *watch = &reporter->watch;
    bool reports_each = watch->options->presentation == PRESENT_REPORTS;
    if (watch->stops || !watch_status(watch)->is_live || !watch_take_news(watch))
        return;
    if (reports_each)
        print_report(reporter);
    if (watch_has_had_enough(watch))
        watch_stop(watch, reports_each && !watch->output ? STOP_NOW : STOP_FINISH);
}

/* A live run that failed still reports what it gathered. A file that did must not seem whole. */
static bool has_result(const struct watch *watch)
{
    return !watch->has_failed ||
           (watch->options->request.target != TARGET_FILE && run_has_samples(watch->run));
}

static void print_last_report(struct reporter *reporter)
{
    struct watch *watch = &reporter->watch;
    if (watch->options->presentation == PRESENT_NOTHING || !has_result(watch))
        return;
    bool reports_each = watch->options->presentation == PRESENT_REPORTS;
    if (reports_each && watch_has_had_enough(watch))
        return;
    if (!reporter->has_reported || watch_status(watch)->target_exited)
        reporter->lens = (struct lens){LENS_WHOLE, .is_over = true};
    else if (watch->stops || !watch_take_news(watch))
        return;
    print_report(reporter);
}

static void close_handles(struct reporter *reporter)
{
    uv_close((uv_handle_t *)&reporter->refresh, NULL);
    watch_close(&reporter->watch);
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
    struct reporter reporter = {.lens = options_lens(options)};
    uv_timer_init(loop, &reporter.refresh);
    reporter.refresh.data = &reporter;
    const struct front front = {&reporter, .notice = on_notice, .output = on_output,
                                .ended = on_ended};
    uint64_t refresh_ms = (uint64_t)(options->request.refresh_ns / NS_PER_MS);
    if (watch_start(&reporter.watch, loop, options, &front) == 0)
        uv_timer_start(&reporter.refresh, on_refresh, refresh_ms, refresh_ms);
    else
        close_handles(&reporter);
    uv_run(loop, UV_RUN_DEFAULT);
    return watch_finish(&reporter.watch);
}
