#include "collectors/output/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "collectors/os/background.h"
#include "collectors/os/os.h"
#include "core/base/clock.h"

enum {
    STREAM_STEP = 4096, /* a blocking write returns only when whole, so small ones show progress */
    FILE_STEP = 1 << 20,
};

#define CHECK_NS (100 * NS_PER_MS)

struct outlet {
    int descriptor;
    bool is_file;
    struct background *thread;

    uv_mutex_t lock; /* guards the rest */
    uv_cond_t changed;
    struct buffer waiting;
    size_t backlog; /* `waiting`, and what the thread has taken from it but not yet written */
    enum patience patience;
    int64_t patient_since_ns;
    int failure;
    bool is_closing;
};

/* Returns the bytes written, or a negated errno. Someone else may have set O_NONBLOCK. */
static ssize_t write_step(const struct outlet *outlet, const char *bytes, size_t size)
{
    size_t step = outlet->is_file ? FILE_STEP : STREAM_STEP;
    ssize_t written = write(outlet->descriptor, bytes, size < step ? size : step);
    if (written >= 0)
        return written;
    if (errno != EAGAIN)
        return errno == EINTR ? 0 : -errno;
    poll(&(struct pollfd){.fd = outlet->descriptor, .events = POLLOUT}, 1, -1);
    return 0;
}

static bool is_open(const struct outlet *outlet)
{
    return !outlet->failure && !outlet->is_closing;
}

/* Called with the lock, which it gives up for each write. */
static void write_waiting(struct outlet *outlet)
{
    struct buffer bytes = outlet->waiting;
    outlet->waiting = (struct buffer){0};
    for (size_t done = 0; done < bytes.size && is_open(outlet);) {
        uv_mutex_unlock(&outlet->lock);
        ssize_t written = write_step(outlet, bytes.data + done, bytes.size - done);
        uv_mutex_lock(&outlet->lock);
        if (written < 0 && !outlet->failure)
            outlet->failure = (int)-written;
        if (written <= 0)
            continue;
        done += (size_t)written;
        outlet->backlog -= (size_t)written;
        if (outlet->patience != PATIENCE_LAST)
            outlet->patient_since_ns = os_now_ns();
    }
    buffer_release(&bytes);
    uv_cond_broadcast(&outlet->changed);
}

static void work(void *context)
{
    struct outlet *outlet = context;
    uv_mutex_lock(&outlet->lock);
    while (is_open(outlet)) {
        if (outlet->waiting.size)
            write_waiting(outlet);
        else
            uv_cond_wait(&outlet->changed, &outlet->lock);
    }
    uv_mutex_unlock(&outlet->lock);
}

static void release(void *context)
{
    struct outlet *outlet = context;
    if (outlet->descriptor >= 0)
        close(outlet->descriptor);
    uv_cond_destroy(&outlet->changed);
    uv_mutex_destroy(&outlet->lock);
    buffer_release(&outlet->waiting);
    free(outlet);
}

struct outlet *outlet_new(int descriptor)
{
    struct outlet *outlet = xcalloc(1, sizeof *outlet);
    struct stat status;
    outlet->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    outlet->failure = outlet->descriptor < 0 ? errno : 0;
    outlet->is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    uv_mutex_init(&outlet->lock);
    uv_cond_init(&outlet->changed);
    outlet->thread = background_start(work, release, outlet);
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    if (!outlet)
        return;
    uv_mutex_lock(&outlet->lock);
    bool is_idle = outlet->backlog == 0;
    outlet->is_closing = true;
    uv_cond_broadcast(&outlet->changed);
    uv_mutex_unlock(&outlet->lock);
    if (is_idle)
        background_wait(outlet->thread, NS_PER_S);
    background_abandon(outlet->thread);
}

void outlet_add(struct outlet *outlet, struct buffer *bytes)
{
    uv_mutex_lock(&outlet->lock);
    if (!outlet->failure && bytes->size) {
        if (!outlet->backlog)
            outlet->patient_since_ns = os_now_ns();
        outlet->backlog += bytes->size;
        if (outlet->waiting.size) {
            buffer_add(&outlet->waiting, bytes->data, bytes->size);
        } else {
            outlet->waiting = *bytes;
            *bytes = (struct buffer){0};
        }
        uv_cond_broadcast(&outlet->changed);
    }
    uv_mutex_unlock(&outlet->lock);
    buffer_release(bytes);
}

void outlet_print(struct outlet *outlet, void (*print)(const void *context, FILE *out),
                  const void *context)
{
    struct buffer bytes = {0};
    FILE *out = open_memstream(&bytes.data, &bytes.size);
    if (out)
        print(context, out);
    if (!out || ferror(out) || fclose(out) != 0)
        abort(); /* out of memory */
    bytes.capacity = bytes.size + 1;
    outlet_add(outlet, &bytes);
}

/* Called with the lock. */
static size_t check_backlog(struct outlet *outlet)
{
    int64_t limit_ns = outlet->patience == PATIENCE_LONG ? 5 * NS_PER_S : NS_PER_S;
    if (!outlet->failure && outlet->backlog && outlet->patience != PATIENCE_ENDLESS &&
        os_now_ns() - outlet->patient_since_ns >= limit_ns)
        outlet->failure = ETIMEDOUT;
    return outlet->failure ? 0 : outlet->backlog;
}

size_t outlet_backlog(struct outlet *outlet)
{
    uv_mutex_lock(&outlet->lock);
    size_t backlog = check_backlog(outlet);
    uv_mutex_unlock(&outlet->lock);
    return backlog;
}

int outlet_failure(struct outlet *outlet)
{
    uv_mutex_lock(&outlet->lock);
    int failure = outlet->failure;
    uv_mutex_unlock(&outlet->lock);
    return failure;
}

int outlet_flush(struct outlet *outlet)
{
    uv_mutex_lock(&outlet->lock);
    while (check_backlog(outlet))
        (void)uv_cond_timedwait(&outlet->changed, &outlet->lock, CHECK_NS);
    uv_mutex_unlock(&outlet->lock);
    return outlet_failure(outlet);
}

void outlet_hurry(struct outlet *outlet, enum patience patience)
{
    uv_mutex_lock(&outlet->lock);
    if (patience > outlet->patience && !outlet->is_file) {
        outlet->patience = patience;
        outlet->patient_since_ns = os_now_ns();
    }
    uv_mutex_unlock(&outlet->lock);
}

const char *outlet_strerror(int failure)
{
    return failure == ETIMEDOUT ? "xctop was told to end before the reader had taken it all"
                                : strerror(failure);
}
