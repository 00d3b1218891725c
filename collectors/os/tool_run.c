#include "collectors/os/tool_run.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/os/child.h"
#include "collectors/os/os.h"
#include "collectors/os/tempdir.h"
#include "core/base/buffer.h"
#include "core/base/clock.h"

#define GRACE_NS (500 * NS_PER_MS)

enum {
    POLL_MS = 100,
    TEXT_LIMIT = 64 << 10,
    QUOTE_LIMIT = 1000,
    BUSY_SHARE = 20, /* a tool that uses less than a twentieth of a core is only waiting */
};

struct call {
    struct call_options options;
    struct child *child;
    uv_timer_t timer;
    struct buffer text;

    struct call_watch watch;
    int64_t watched_ns; /* when the watch was set */
    int64_t checked_ns; /* when the two below were read */
    uint64_t size;
    int64_t cpu_ns;

    int64_t kill_ns; /* 0 unless it is being ended */
    bool hung;
};

/* Also makes now the moment to compare with next time. */
static bool has_progressed(struct call *call)
{
    call->checked_ns = os_now_ns();
    if (!call->watch.path)
        return false;
    uint64_t size = scratch_size(call->watch.path);
    int64_t cpu_ns = os_process_cpu_ns(child_pid(call->child));
    bool progressed =
        size != call->size || cpu_ns - call->cpu_ns > call->watch.patience_ns / BUSY_SHARE;
    call->size = size;
    call->cpu_ns = cpu_ns;
    return progressed;
}

static bool is_hung(struct call *call, int64_t now_ns)
{
    if (!call->watch.patience_ns || now_ns - call->checked_ns < call->watch.patience_ns)
        return false;
    return !has_progressed(call) || now_ns - call->watched_ns >= call->watch.limit_ns;
}

static void tell(struct call *call)
{
    if (call->options.poll && !call->kill_ns)
        call->options.poll(call->options.context, buffer_text(&call->text));
}

static void on_timer(uv_timer_t *timer)
{
    struct call *call = timer->data;
    int64_t now_ns = os_now_ns();
    if (!call->kill_ns && is_hung(call, now_ns)) {
        call->hung = true;
        call_abort(call);
    } else if (call->kill_ns && now_ns >= call->kill_ns) {
        child_signal(call->child, SIGKILL);
    }
    tell(call);
}

static void on_output(void *context, enum child_stream stream, const char *bytes, size_t size)
{
    (void)stream;
    struct call *call = context;
    if (call->text.size > TEXT_LIMIT)
        buffer_consume(&call->text, call->text.size - TEXT_LIMIT / 2);
    buffer_add(&call->text, bytes, size);
    tell(call);
}

static void on_closed(uv_handle_t *timer)
{
    struct call *call = timer->data;
    buffer_release(&call->text);
    free(call);
}

static void on_exited(void *context, int status, int signal)
{
    struct call *call = context;
    uv_close((uv_handle_t *)&call->timer, on_closed);
    call->options.ended(call->options.context, &(struct call_result){status, signal, call->hung,
                                                                     buffer_text(&call->text)});
}

struct call *call_start(uv_loop_t *loop, const struct call_options *options, struct error *error)
{
    struct call *call = xcalloc(1, sizeof *call);
    call->options = *options;
    struct child_options child = {
        .argv = options->argv, .context = call, .output = on_output, .exited = on_exited};
    call->child = child_start(loop, &child, error);
    if (!call->child) {
        free(call);
        return NULL;
    }
    uv_timer_init(loop, &call->timer);
    call->timer.data = call;
    uv_timer_start(&call->timer, on_timer, POLL_MS, POLL_MS);
    return call;
}

void call_watch(struct call *call, struct call_watch watch)
{
    call->watch = watch;
    has_progressed(call);
    call->watched_ns = call->checked_ns;
}

void call_interrupt(struct call *call)
{
    child_signal(call->child, SIGINT);
}

void call_abort(struct call *call)
{
    if (call->kill_ns)
        return;
    call->kill_ns = os_now_ns() + GRACE_NS;
    child_signal(call->child, SIGTERM);
}

bool call_can_run(const char *program)
{
    if (strchr(program, '/'))
        return access(program, X_OK) == 0;
    bool found = false;
    for (const char *folder = getenv("PATH"); folder && *folder && !found;) {
        size_t length = strcspn(folder, ":");
        char *path = xasprintf("%.*s/%s", (int)length, folder, program);
        found = access(path, X_OK) == 0;
        free(path);
        folder += length + (folder[length] == ':');
    }
    return found;
}

int call_explain(const struct call_result *result, const char *what, struct error *error)
{
    if (result->hung)
        return error_set(error, "%s hung, and was ended", what);
    if (result->signal)
        error_set(error, "%s crashed (signal %d)", what, result->signal);
    else
        error_set(error, "%s failed (status %d)", what, result->status);

    size_t end = strlen(result->text);
    while (end && isspace((unsigned char)result->text[end - 1]))
        end--;
    size_t start = end > QUOTE_LIMIT ? end - QUOTE_LIMIT : 0;
    if (end)
        error_set(error, "%s: %.*s", error->text, (int)(end - start), result->text + start);
    return -1;
}
