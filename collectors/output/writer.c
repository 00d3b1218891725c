#include "collectors/output/writer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "collectors/os/worker.h"
#include "core/recording/recording.h"

enum {
    BLOCK_SIZE = 128 << 10,
    WAITING_LIMIT = 4 << 20, /* about 250,000 samples */
    FILE_FLUSH_MS = 500,
    STREAM_FLUSH_MS = 200, /* someone may be watching at the other end */
    POLL_MS = 100,
    HURRIED_PATIENCE_MS = 1000,
};

struct spool {
    struct destination *destination;
    bool is_stream;
    struct recorder *recorder;
    struct buffer fresh; /* the records of one batch */
    pthread_t thread;
    atomic_bool is_hurried;

    uv_mutex_t lock; /* for all below */
    uv_cond_t work, room;
    struct buffer waiting;
    bool keeps_everything, has_data, is_closing;
    int failure; /* an errno */
};

/* A pipe that is ready takes PIPE_BUF bytes without blocking, so the wait is ours to give up. */
static int await_reader(struct spool *spool)
{
    struct pollfd stream = {spool->destination->descriptor, POLLOUT};
    for (int waited_ms = 0; poll(&stream, 1, POLL_MS) == 0;) {
        waited_ms += POLL_MS;
        if (waited_ms >= HURRIED_PATIENCE_MS && spool->is_hurried)
            return ETIMEDOUT;
    }
    return 0;
}

static int write_all(struct spool *spool, const struct buffer *bytes)
{
    for (size_t done = 0; done < bytes->size;) {
        size_t size = bytes->size - done;
        if (spool->is_stream && await_reader(spool))
            return ETIMEDOUT;
        ssize_t written = write(spool->destination->descriptor, bytes->data + done,
                                spool->is_stream && size > PIPE_BUF ? PIPE_BUF : size);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static int write_records(struct spool *spool, const struct buffer *records, struct buffer *bytes)
{
    int failure = 0;
    for (size_t done = 0; done < records->size && !failure; done += BLOCK_SIZE) {
        size_t left = records->size - done;
        recording_add_block(bytes, records->data + done, left < BLOCK_SIZE ? left : BLOCK_SIZE);
        failure = write_all(spool, bytes);
        buffer_consume(bytes, bytes->size);
    }
    return failure;
}

static void *work(void *context)
{
    struct spool *spool = context;
    uint64_t flush_ns = (spool->is_stream ? STREAM_FLUSH_MS : FILE_FLUSH_MS) * NS_PER_MS;
    struct buffer bytes = {0};
    recording_add_header(&bytes);

    uv_mutex_lock(&spool->lock);
    while (!spool->failure && (!spool->is_closing || spool->waiting.size)) {
        if (!spool->is_closing && spool->waiting.size < BLOCK_SIZE)
            (void)uv_cond_timedwait(&spool->work, &spool->lock, flush_ns);
        struct buffer records = spool->waiting;
        spool->waiting = (struct buffer){0};
        bool is_worth_publishing =
            !spool->destination->existed || (spool->has_data && !spool->keeps_everything);
        uv_mutex_unlock(&spool->lock);

        int failure = write_records(spool, &records, &bytes);
        if (!failure && records.size && is_worth_publishing)
            failure = destination_publish(spool->destination);
        buffer_release(&records);

        uv_mutex_lock(&spool->lock);
        spool->failure = failure;
        uv_cond_signal(&spool->room);
    }
    uv_mutex_unlock(&spool->lock);
    buffer_release(&bytes);
    return NULL;
}

static void spool_free(struct spool *spool)
{
    uv_mutex_destroy(&spool->lock);
    uv_cond_destroy(&spool->work);
    uv_cond_destroy(&spool->room);
    recorder_free(spool->recorder);
    buffer_release(&spool->fresh);
    buffer_release(&spool->waiting);
    free(spool);
}

struct spool *spool_start(struct destination *destination)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    spool->destination = destination;
    spool->is_stream = destination->existed && !S_ISREG(destination->former.st_mode);
    spool->recorder = recorder_new();
    uv_mutex_init(&spool->lock);
    uv_cond_init(&spool->work);
    uv_cond_init(&spool->room);
    spool->thread = worker_start(work, spool);
    return spool;
}

void spool_keep_everything(struct spool *spool)
{
    uv_mutex_lock(&spool->lock);
    spool->keeps_everything = true;
    uv_mutex_unlock(&spool->lock);
}

void spool_hurry(struct spool *spool)
{
    spool->is_hurried = true;
}

bool spool_has_data(const struct spool *spool)
{
    return spool->has_data;
}

static bool holds_data(const struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        enum event_kind kind = batch->events[i].kind;
        if (kind == EVENT_SAMPLE || kind == EVENT_COVERED || kind == EVENT_MARKER)
            return true;
    }
    return false;
}

static void hand_over(struct spool *spool, bool has_data, bool is_last)
{
    uv_mutex_lock(&spool->lock);
    buffer_add(&spool->waiting, spool->fresh.data, spool->fresh.size);
    spool->has_data |= has_data;
    spool->is_closing = is_last;
    if (is_last || spool->waiting.size >= BLOCK_SIZE)
        uv_cond_signal(&spool->work);
    uv_mutex_unlock(&spool->lock);
    buffer_consume(&spool->fresh, spool->fresh.size);
}

int spool_add(struct spool *spool, const struct batch *batch)
{
    uv_mutex_lock(&spool->lock);
    while (spool->keeps_everything && spool->waiting.size >= WAITING_LIMIT && !spool->failure)
        uv_cond_wait(&spool->room, &spool->lock);
    bool has_room = spool->waiting.size < WAITING_LIMIT;
    int failure = spool->failure;
    uv_mutex_unlock(&spool->lock);
    if (failure)
        return failure;

    (has_room ? recorder_add : recorder_drop)(spool->recorder, batch, &spool->fresh);
    hand_over(spool, holds_data(batch), false);
    return 0;
}

int spool_finish(struct spool *spool)
{
    recorder_end(spool->recorder, &spool->fresh);
    hand_over(spool, false, true);
    pthread_join(spool->thread, NULL);
    int failure = spool->failure;
    spool_free(spool);
    return failure;
}
