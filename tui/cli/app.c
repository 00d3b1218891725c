#include "tui/cli/app.h"

#include <signal.h>
#include <stdlib.h>

#include "collectors/symbols/dsym.h"
#include "core/run/compare.h"
#include "tui/cli/baseline.h"
#include "tui/cli/message.h"

const struct session_status *watch_status(const struct watch *watch)
{
    return watch->session ? session_status(watch->session) : NULL;
}

static bool is_running(const struct watch *watch)
{
    return watch->session && !watch_status(watch)->has_ended;
}

bool watch_take_news(struct watch *watch)
{
    struct range latest = history_recent(watch->run->history, RANGE_ALL.end_ns, 1);
    if (range_length(latest) == 0 || latest.end_ns <= watch->news_ns)
        return false;
    watch->news_ns = latest.end_ns;
    watch->refreshes++;
    return true;
}

bool watch_has_had_enough(const struct watch *watch)
{
    return watch->options->refreshes && watch->refreshes >= watch->options->refreshes;
}

void watch_stop(struct watch *watch, enum stop_mode mode)
{
    if (is_running(watch))
        session_stop(watch->session, watch->stops++ ? STOP_NOW : mode);
}

void watch_quit(struct watch *watch)
{
    const struct options *options = watch->options;
    bool result_is_wanted = options->presentation == PRESENT_SUMMARY || watch->output ||
                            options->request.xctrace.keep_path;
    watch_stop(watch, result_is_wanted ? STOP_FINISH : STOP_NOW);
}

void watch_fail(struct watch *watch, const struct error *error)
{
    if (!watch->has_failed)
        watch->error = *error;
    watch->has_failed = true;
    watch_stop(watch, STOP_NOW);
}

static void on_changed(void *context)
{
    struct watch *watch = context;
    if (watch->front.changed)
        watch->front.changed(watch->front.context);
}

/* A reader that has had enough, as `head` does, is no failure. */
static void output_failed(struct watch *watch, const struct error *error)
{
    if (output_reader_left(watch->output))
        watch_stop(watch, STOP_NOW);
    else
        watch_fail(watch, error);
    output_abandon(watch->output);
    watch->output = NULL;
}

static void on_notice(void *context, const char *text)
{
    struct watch *watch = context;
    if (watch->front.notice)
        watch->front.notice(watch->front.context, text);
}

/* The run's unit and source are sure to be known only once it has samples. */
static void check_baseline(struct watch *watch)
{
    if (!watch->baseline || watch->baseline_is_checked || !run_has_samples(watch->run))
        return;
    watch->baseline_is_checked = true;
    struct error error;
    int verdict = compare_check(watch->run, watch->baseline, &error);
    if (verdict < 0) {
        watch->baseline_is_refused = true;
        watch_fail(watch, &error);
    } else if (verdict > 0) {
        on_notice(watch, error.text);
    }
}

static void on_batch(void *context, const struct batch *batch)
{
    struct watch *watch = context;
    struct error error;
    if (watch->output && output_add(watch->output, batch, &error) < 0)
        output_failed(watch, &error);
    check_baseline(watch);
    on_changed(watch);
}

static void on_output(void *context, const char *bytes, size_t size)
{
    struct watch *watch = context;
    if (watch->front.output)
        watch->front.output(watch->front.context, bytes, size);
}

static void close_output(struct watch *watch)
{
    struct error error;
    /* What a live run gathered before it failed cannot be had again; a file can be read again. */
    bool is_worth_keeping = !watch->has_failed || (watch->options->request.target != TARGET_FILE &&
                                                   run_has_samples(watch->run));
    int status = 0;
    if (is_worth_keeping)
        status = output_finish(watch->output, watch->run, &error);
    else
        output_abandon(watch->output);
    watch->output = NULL;
    if (status < 0)
        watch_fail(watch, &error);
    else if (status > 0)
        on_notice(watch, error.text);
}

static void on_ended(void *context)
{
    struct watch *watch = context;
    if (watch_status(watch)->has_failed)
        watch_fail(watch, &watch_status(watch)->error);
    /* The screen may stay for long. A pipe may block, so it waits until signals can end xctop. */
    if (watch->output && watch->options->presentation == PRESENT_SCREEN)
        close_output(watch);
    if (watch->front.ended)
        watch->front.ended(watch->front.context);
}

static void on_signal(uv_signal_t *handle, int number);

static void on_paused(void *context)
{
    struct watch *watch = context;
    uv_signal_t *stop_signal = &watch->signals[0];
    if (watch->front.suspended)
        watch->front.suspended(watch->front.context, true);
    uv_signal_stop(stop_signal);
    raise(SIGTSTP);
    uv_signal_start(stop_signal, on_signal, SIGTSTP);
    if (watch->front.suspended)
        watch->front.suspended(watch->front.context, false);
    if (is_running(watch))
        session_resume(watch->session);
}

/* Part of a file is not its result, and must not pass for it. */
static bool is_reading_file(const struct watch *watch)
{
    return is_running(watch) && !watch_status(watch)->is_live &&
           watch->options->presentation != PRESENT_SCREEN;
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct watch *watch = handle->data;
    if (number == SIGTSTP) {
        if (is_running(watch))
            session_pause(watch->session);
        else
            on_paused(watch);
        return;
    }
    if (watch->output)
        output_hurry(watch->output);
    if (is_reading_file(watch))
        watch_fail(watch, &(struct error){"interrupted before the end of the file."});
    else if (number == SIGHUP)
        watch_stop(watch, STOP_NOW);
    else
        watch_quit(watch);
    if (watch->front.interrupted)
        watch->front.interrupted(watch->front.context);
}

static void catch_signals(struct watch *watch)
{
    static const int numbers[WATCH_SIGNAL_COUNT] = {SIGTSTP, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < WATCH_SIGNAL_COUNT; i++) {
        uv_signal_init(watch->loop, &watch->signals[i]);
        watch->signals[i].data = watch;
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        bool is_under_nohup = numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN;
        if (!is_under_nohup)
            uv_signal_start(&watch->signals[i], on_signal, numbers[i]);
    }
}

static int start_parts(struct watch *watch)
{
    const struct options *options = watch->options;
    for (size_t i = 0; i < options->request.dsyms.count; i++)
        if (dsym_check(options->request.dsyms.items[i], &watch->error) < 0)
            return -1;
    if (options->baseline_path) {
        watch->baseline = baseline_read(options, &watch->front, &watch->error);
        if (!watch->baseline)
            return -1;
    }
    if (options->output_path) {
        watch->output =
            output_open(watch->loop, options->output_path, options->output_format, &watch->error);
        const char *input = options->request.input;
        if (!watch->output ||
            (input && output_convert_from(watch->output, input, &watch->error) < 0))
            return -1;
    }
    /* Not before: both steps above may wait on a pipe, and Ctrl-C must be able to end that. */
    catch_signals(watch);
    const struct session_hooks hooks = {
        .context = watch,
        .batch = on_batch,
        .notice = on_notice,
        .output = on_output,
        .changed = on_changed,
        .paused = on_paused,
        .ended = on_ended,
    };
    watch->session =
        session_start(watch->loop, &options->request, watch->run, &hooks, &watch->error);
    return watch->session ? 0 : -1;
}

int watch_start(struct watch *watch, uv_loop_t *loop, const struct options *options,
                const struct front *front)
{
    *watch = (struct watch){loop, options, run_new(options_run_budget(options)), .front = *front};
    watch->has_failed = start_parts(watch) < 0;
    return watch->has_failed ? -1 : 0;
}

void watch_close(struct watch *watch)
{
    for (size_t i = 0; i < WATCH_SIGNAL_COUNT; i++)
        if (watch->signals[i].data && !uv_is_closing((uv_handle_t *)&watch->signals[i]))
            uv_close((uv_handle_t *)&watch->signals[i], NULL);
    /* A hang-up comes from the kernel and again from the shell, and -o is still to be written. */
    signal(SIGHUP, SIG_IGN);
}

int watch_finish(struct watch *watch)
{
    if (watch->output)
        close_output(watch);
    int status = EXIT_SUCCESS;
    if (watch->has_failed) {
        message_print(watch->error.text);
        status = EXIT_FAILURE;
    } else if (watch_status(watch)->target_exited) {
        status = watch_status(watch)->exit_status;
    }
    if (watch->session)
        session_free(watch->session);
    run_free(watch->baseline);
    run_free(watch->run);
    return status;
}
