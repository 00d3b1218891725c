#include "collectors/os/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/os/os.h"
#include "collectors/os/user.h"

enum {
    STREAM_COUNT = 2,
    READ_SIZE = 64 << 10,
    RETRY_MS = 2,
};

struct child {
    struct child_options options;
    uv_process_t process;
    uv_pipe_t streams[STREAM_COUNT];
    uv_timer_t retry; /* runs while the streams are left unread */
    bool has_exited;
    int open_handles;
    char bytes[READ_SIZE];
};

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;
    if (--child->open_handles == 0)
        free(child);
}

static void close_streams(struct child *child)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        uv_close((uv_handle_t *)&child->streams[stream], on_closed);
    uv_close((uv_handle_t *)&child->retry, on_closed);
}

static void deliver(struct child *child, enum child_stream stream, size_t size)
{
    if (child->options.output)
        child->options.output(child->options.context, stream, child->bytes, size);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct child *child = handle->data;
    *buffer = uv_buf_init(child->bytes, sizeof child->bytes);
}

static bool is_full(const struct child *child)
{
    return child->options.full && *child->options.full;
}

static void on_retry(uv_timer_t *timer);

static void on_read(uv_stream_t *pipe, ssize_t size, const uv_buf_t *buffer)
{
    (void)buffer;
    struct child *child = pipe->data;
    enum child_stream stream = (enum child_stream)((uv_pipe_t *)pipe - child->streams);
    if (size > 0)
        deliver(child, stream, (size_t)size);
    if (size < 0 || is_full(child))
        uv_read_stop(pipe);
    if (size >= 0 && is_full(child))
        uv_timer_start(&child->retry, on_retry, RETRY_MS, RETRY_MS);
}

static void start_reading(struct child *child)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        uv_read_start((uv_stream_t *)&child->streams[stream], lend_buffer, on_read);
}

static void on_retry(uv_timer_t *timer)
{
    if (is_full(timer->data))
        return;
    uv_timer_stop(timer);
    start_reading(timer->data);
}

/* Takes what the pipe holds now. Its end may never come, since a descendant can keep it open. */
static void drain(struct child *child, enum child_stream stream)
{
    int descriptor, waiting;
    if (uv_fileno((uv_handle_t *)&child->streams[stream], &descriptor) != 0 ||
        ioctl(descriptor, FIONREAD, &waiting) != 0)
        return;
    while (waiting > 0) {
        ssize_t size = read(descriptor, child->bytes, sizeof child->bytes);
        if (size <= 0)
            return;
        deliver(child, stream, (size_t)size);
        waiting -= (int)size;
    }
}

static void on_exited(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = process->data;
    child->has_exited = true;
    drain(child, CHILD_STDOUT);
    drain(child, CHILD_STDERR);
    close_streams(child);
    uv_close((uv_handle_t *)process, on_closed);
    child->options.exited(child->options.context, (int)status, signal);
}

static size_t count_strings(const char *const *strings)
{
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

static bool sets_variable(const char *const *entries, const char *entry)
{
    for (size_t i = 0; entries && entries[i]; i++)
        if (strncmp(entries[i], entry, strcspn(entry, "=") + 1) == 0)
            return true;
    return false;
}

/* The caller frees the array. Its strings are borrowed. */
static const char **environment_with(const char *const *extra)
{
    const char *const *own = (const char *const *)os_environment();
    size_t count = count_strings(extra);
    const char **all = xcalloc(count + count_strings(own) + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = extra[i];
    for (size_t i = 0; own && own[i]; i++)
        if (!sets_variable(extra, own[i]))
            all[count++] = own[i];
    return all;
}

static int spawn(uv_loop_t *loop, struct child *child, const int *write_ends)
{
    const struct child_options *options = &child->options;
    struct user user = user_invoking();
    uv_stdio_container_t stdio[] = {
        {options->input > 0 ? UV_INHERIT_FD : UV_IGNORE, {.fd = options->input}},
        {UV_INHERIT_FD, {.fd = write_ends[CHILD_STDOUT]}},
        {UV_INHERIT_FD, {.fd = write_ends[CHILD_STDERR]}},
    };
    uv_process_options_t process = {
        .exit_cb = on_exited,
        .file = options->argv[0],
        .args = (char **)options->argv,
        .env = (char **)environment_with(options->extra_environment),
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
        .uid = user.uid,
        .gid = user.gid,
    };
    /* With these flags libuv also empties the list of supplementary groups. */
    if (options->as_invoking_user && user.through_sudo)
        process.flags |= UV_PROCESS_SETUID | UV_PROCESS_SETGID;

    int failure = uv_spawn(loop, &child->process, &process);
    free(process.env);
    child->process.data = child;
    child->open_handles++;
    if (failure)
        uv_close((uv_handle_t *)&child->process, on_closed);
    return failure;
}

/* A real pipe: libuv's own are sockets, which Linux refuses to reopen as /dev/stdout. */
static int open_stream(uv_loop_t *loop, struct child *child, int stream, int *write_end)
{
    uv_pipe_init(loop, &child->streams[stream], 0);
    child->streams[stream].data = child;
    child->open_handles++;

    int ends[2];
    int failure = uv_pipe(ends, UV_NONBLOCK_PIPE, 0);
    if (failure)
        return failure;
    *write_end = ends[1];
    return uv_pipe_open(&child->streams[stream], ends[0]);
}

struct child *child_start(uv_loop_t *loop, const struct child_options *options, struct error *error)
{
    struct child *child = xcalloc(1, sizeof *child);
    child->options = *options;
    uv_timer_init(loop, &child->retry);
    child->retry.data = child;
    child->open_handles++;

    int write_ends[STREAM_COUNT] = {-1, -1};
    int failure = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int result = open_stream(loop, child, stream, &write_ends[stream]);
        failure = failure ? failure : result;
    }
    if (!failure)
        failure = spawn(loop, child, write_ends);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (write_ends[stream] >= 0)
            close(write_ends[stream]);

    if (failure) {
        close_streams(child);
        error_set(error, "cannot run %s: %s", options->argv[0], uv_strerror(failure));
        return NULL;
    }
    start_reading(child);
    return child;
}

int child_pid(const struct child *child)
{
    return child->process.pid;
}

void child_signal(struct child *child, int signal)
{
    if (!child->has_exited)
        kill(-child->process.pid, signal);
}

int child_check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

char *child_find_program(const char *name)
{
    if (strchr(name, '/'))
        return child_check_runnable(name) == 0 ? xstrdup(name) : NULL;
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/usr/bin:/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char *path = length ? xasprintf("%.*s/%s", length, folder, name) : xasprintf("./%s", name);
        if (child_check_runnable(path) == 0)
            return path;
        free(path);
        folder += length;
        if (!*folder)
            return NULL;
    }
}
