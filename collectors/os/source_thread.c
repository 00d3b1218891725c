#include "collectors/os/source_thread.h"

#include <stdlib.h>

#include "collectors/os/worker.h"

enum {
    QUEUE_LIMIT_BYTES = 8 << 20,
};

#define RETRY_NS (50 * NS_PER_MS)

struct source_thread {
    struct source_thread_job job;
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

void source_thread_post(struct source_thread *source_thread, struct batch *batch)
{
    uv_mutex_lock(&source_thread->lock);
    *(source_thread->first ? &source_thread->last->next : &source_thread->first) = batch;
    source_thread->last = batch;
    source_thread->queued_bytes += batch_bytes(batch);
    uv_mutex_unlock(&source_thread->lock);
    uv_async_send(&source_thread->news);
}

bool source_thread_wait(struct source_thread *source_thread, int64_t wait_ns)
{
    uv_mutex_lock(&source_thread->lock);
    if (!source_thread->should_stop && wait_ns > 0)
        uv_cond_timedwait(&source_thread->stop_wanted, &source_thread->lock, (uint64_t)wait_ns);
    while (!source_thread->should_stop && source_thread->queued_bytes > QUEUE_LIMIT_BYTES) {
        uv_async_send(&source_thread->news);
        uv_cond_timedwait(&source_thread->stop_wanted, &source_thread->lock, RETRY_NS);
    }
    bool goes_on = !source_thread->should_stop;
    uv_mutex_unlock(&source_thread->lock);
    return goes_on;
}

void source_thread_stop(void *source, enum stop_mode mode)
{
    (void)mode;
    struct source_thread *source_thread = source;
    uv_mutex_lock(&source_thread->lock);
    source_thread->should_stop = true;
    uv_cond_signal(&source_thread->stop_wanted);
    uv_mutex_unlock(&source_thread->lock);
    if (source_thread->job.wake)
        source_thread->job.wake(source_thread->job.context);
}

static void *run_job(void *context)
{
    struct source_thread *source_thread = context;
    source_thread->result =
        source_thread->job.work(source_thread->job.context, source_thread, &source_thread->error);
    uv_mutex_lock(&source_thread->lock);
    source_thread->has_finished = true;
    uv_mutex_unlock(&source_thread->lock);
    uv_async_send(&source_thread->news);
    return NULL;
}

static void free_source_thread(uv_handle_t *news)
{
    struct source_thread *source_thread = news->data;
    uv_cond_destroy(&source_thread->stop_wanted);
    uv_mutex_destroy(&source_thread->lock);
    free(source_thread);
}

static void hand_over(uv_async_t *news)
{
    struct source_thread *source_thread = news->data;
    const struct sink *sink = &source_thread->sink;
    bool is_full = source_thread->is_ready && sink->is_full(sink->context);
    struct batch *batch = NULL;

    uv_mutex_lock(&source_thread->lock);
    bool has_finished = source_thread->has_finished;
    if (has_finished || !is_full) {
        batch = source_thread->first;
        source_thread->first = NULL;
        source_thread->queued_bytes = 0;
    }
    uv_mutex_unlock(&source_thread->lock);

    for (struct batch *next; batch; batch = next) {
        next = batch->next;
        batch->next = NULL;
        sink->batch(sink->context, batch);
        if (!source_thread->is_ready) {
            source_thread->is_ready = true;
            sink->ready(sink->context);
        }
    }
    if (has_finished) {
        pthread_join(source_thread->thread, NULL);
        source_thread->job.release(source_thread->job.context);
        sink->ended(sink->context, source_thread->result < 0 ? &source_thread->error : NULL);
        uv_close((uv_handle_t *)news, free_source_thread);
    }
}

struct source_thread *source_thread_start(uv_loop_t *loop, const struct sink *sink,
                                          const struct source_thread_job *job)
{
    struct source_thread *source_thread = xmalloc(sizeof *source_thread);
    *source_thread = (struct source_thread){.job = *job, .news.data = source_thread, .sink = *sink};
    uv_mutex_init(&source_thread->lock);
    uv_cond_init(&source_thread->stop_wanted);
    uv_async_init(loop, &source_thread->news, hand_over);
    source_thread->thread = worker_start(run_job, source_thread);
    return source_thread;
}
