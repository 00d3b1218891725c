#include "tui/doctor/test_run.h"

#include <signal.h>

#include "collectors/session/session.h"

enum {
    RUN_BUDGET_BYTES = 16 << 20,
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct progress {
    struct test_run *test_run;
    struct session *session;
    uv_timer_t limit;
    uv_signal_t signals[COUNT_OF(stop_signals)];
};

static void on_notice(void *context, const char *text)
{
    struct buffer *notices = &((struct progress *)context)->test_run->notices;
    buffer_printf(notices, "%s%s", notices->size ? " / " : "", text);
}

static void on_limit(uv_timer_t *timer)
{
    struct progress *progress = timer->data;
    const char *phase = session_status(progress->session)->phase;
    progress->test_run->has_failed = true;
    error_set(&progress->test_run->error,
              "it did not finish in time%s%s; to give it longer, run: xctop --demo --source NAME",
              *phase ? ", and was at: " : "", phase);
    session_stop(progress->session, STOP_NOW);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct progress *progress = handle->data;
    progress->test_run->was_interrupted = true;
    session_stop(progress->session, STOP_NOW);
}

static void on_ended(void *context)
{
    struct progress *progress = context;
    struct test_run *test_run = progress->test_run;
    const struct session_status *status = session_status(progress->session);
    if (status->has_failed && !test_run->has_failed)
        test_run->error = status->error;
    test_run->has_failed |= status->has_failed;
    uv_close((uv_handle_t *)&progress->limit, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&progress->signals[i], NULL);
}

static void start_limit_and_signals(uv_loop_t *loop, struct progress *progress, int64_t limit_ns)
{
    uv_timer_init(loop, &progress->limit);
    progress->limit.data = progress;
    uv_timer_start(&progress->limit, on_limit, (uint64_t)(limit_ns / NS_PER_MS), 0);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &progress->signals[i]);
        progress->signals[i].data = progress;
        uv_signal_start(&progress->signals[i], on_signal, stop_signals[i]);
    }
}

void test_run_run(struct test_run *test_run, const struct request *request, int64_t limit_ns)
{
    *test_run = (struct test_run){.run = run_new(RUN_BUDGET_BYTES), .has_failed = true};
    uv_loop_t loop;
    int failure = uv_loop_init(&loop);
    if (failure) {
        error_set(&test_run->error, "%s", uv_strerror(failure));
        return;
    }
    struct progress progress = {.test_run = test_run};
    struct session_hooks hooks = {.context = &progress, .notice = on_notice, .ended = on_ended};
    progress.session = session_start(&loop, request, test_run->run, &hooks, &test_run->error);
    test_run->has_failed = !progress.session;
    if (progress.session)
        start_limit_and_signals(&loop, &progress, limit_ns);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    session_free(progress.session);
}

void test_run_release(struct test_run *test_run)
{
    run_free(test_run->run);
    buffer_release(&test_run->notices);
}
