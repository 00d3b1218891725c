#include "collectors/os/source_thread.h"

#include <stdlib.h>

#include "collectors/os/worker.h"

enum {
    QUEUE_LIMIT_BYTES = 8 << 20,
};

#define RETRY_NS (50 * NS_PER_MS)

struct relay {
    struct relay_job job;
    uv_async_t news;

    /* The loop's. */
    struct sink sink;
    pthread_t thread;
    bool is_ready;

    /* The thread's, until it has finished. */
    int result;
    struct error error;

    uv_mutex_t lock; /* guards the rest */
    uv_cond_t stop_wanted;
    struct batch *first, *last;
    size_t queued_bytes;
    bool should_stop;
    bool has_finished;
};

void relay_post(struct relay *relay, struct batch *batch)
{
    uv_mutex_lock(&relay->lock);
    *(relay->first ? &relay->last->next : &relay->first) = batch;
    relay->last = batch;
    relay->queued_bytes += batch_bytes(batch);
    uv_mutex_unlock(&relay->lock);
    uv_async_send(&relay->news);
}

bool relay_wait(struct relay *relay, int64_t wait_ns)
{
    uv_mutex_lock(&relay->lock);
    if (!relay->should_stop && wait_ns > 0)
        uv_cond_timedwait(&relay->stop_wanted, &relay->lock, (uint64_t)wait_ns);
    while (!relay->should_stop && relay->queued_bytes > QUEUE_LIMIT_BYTES) {
        uv_async_send(&relay->news);
        uv_cond_timedwait(&relay->stop_wanted, &relay->lock, RETRY_NS);
    }
    bool goes_on = !relay->should_stop;
    uv_mutex_unlock(&relay->lock);
    return goes_on;
}

void relay_stop(void *source, enum stop_mode mode)
{
    (void)mode;
    struct relay *relay = source;
    uv_mutex_lock(&relay->lock);
    relay->should_stop = true;
    uv_cond_signal(&relay->stop_wanted);
    uv_mutex_unlock(&relay->lock);
    if (relay->job.wake)
        relay->job.wake(relay->job.context);
}

static void *run_job(void *context)
{
    struct relay *relay = context;
    relay->result = relay->job.work(relay->job.context, relay, &relay->error);
    uv_mutex_lock(&relay->lock);
    relay->has_finished = true;
    uv_mutex_unlock(&relay->lock);
    uv_async_send(&relay->news);
    return NULL;
}

static void free_relay(uv_handle_t *news)
{
    struct relay *relay = news->data;
    uv_cond_destroy(&relay->stop_wanted);
    uv_mutex_destroy(&relay->lock);
    free(relay);
}

static void hand_over(uv_async_t *news)
{
    struct relay *relay = news->data;
    const struct sink *sink = &relay->sink;
    bool is_full = relay->is_ready && sink->is_full(sink->context);
    struct batch *batch = NULL;

    uv_mutex_lock(&relay->lock);
    bool has_finished = relay->has_finished;
    if (has_finished || !is_full) {
        batch = relay->first;
        relay->first = NULL;
        relay->queued_bytes = 0;
    }
    uv_mutex_unlock(&relay->lock);

    for (struct batch *next; batch; batch = next) {
        next = batch->next;
        batch->next = NULL;
        sink->batch(sink->context, batch);
        if (!relay->is_ready) {
            relay->is_ready = true;
            sink->ready(sink->context);
        }
    }
    if (has_finished) {
        pthread_join(relay->thread, NULL);
        relay->job.release(relay->job.context);
        sink->ended(sink->context, relay->result < 0 ? &relay->error : NULL);
        uv_close((uv_handle_t *)news, free_relay);
    }
}

struct relay *relay_start(uv_loop_t *loop, const struct sink *sink, const struct relay_job *job)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){.job = *job, .news.data = relay, .sink = *sink};
    uv_mutex_init(&relay->lock);
    uv_cond_init(&relay->stop_wanted);
    uv_async_init(loop, &relay->news, hand_over);
    relay->thread = worker_start(run_job, relay);
    return relay;
}
