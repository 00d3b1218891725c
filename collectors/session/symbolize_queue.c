#include "collectors/session/symbolize_queue.h"

#include <stdlib.h>

#include "collectors/os/worker.h"
#include "collectors/symbols/symbolizer.h"

struct parcel {
    struct batch *batch;
    size_t bytes; /* as counted on the way in; the namer changes the batch's size */
    struct parcel *next;
};

struct queue {
    struct parcel *first, *last;
};

struct pipeline {
    const struct request *request;
    void (*take)(void *context, const struct batch *batch);
    void *context;
    uv_async_t wake;
    pthread_t thread;

    size_t bytes;            /* of all that was added and not yet taken */
    uint64_t overflowed_ms;  /* the loop's time when that passed the overflow mark */
    struct range unrecorded; /* lost, with no room even for the event that says so */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    struct queue unnamed, named;
    bool is_closing;
};

static void push(struct queue *queue, struct parcel *parcel)
{
    parcel->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
}

static void *name_batches(void *argument)
{
    struct pipeline *pipeline = argument;
    struct namer *namer = namer_new(pipeline->request);
    os_name_thread("namer");
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->is_closing) {
        struct parcel *parcel = pipeline->unnamed.first;
        if (!parcel) {
            pthread_cond_wait(&pipeline->has_work, &pipeline->lock);
            continue;
        }
        pipeline->unnamed.first = parcel->next;
        pthread_mutex_unlock(&pipeline->lock);
        namer_name(namer, parcel->batch);
        pthread_mutex_lock(&pipeline->lock);
        push(&pipeline->named, parcel);
        uv_async_send(&pipeline->wake);
    }
    pthread_mutex_unlock(&pipeline->lock);
    namer_free(namer);
    return NULL;
}

static void enqueue(struct pipeline *pipeline, struct batch *batch)
{
    struct parcel *parcel = xmalloc(sizeof *parcel);
    *parcel = (struct parcel){batch, batch_bytes(batch)};
    if (pipeline->bytes < PIPELINE_OVERFLOW_BYTES)
        pipeline->overflowed_ms = uv_now(pipeline->wake.loop);
    pipeline->bytes += parcel->bytes;

    pthread_mutex_lock(&pipeline->lock);
    push(&pipeline->unnamed, parcel);
    pthread_cond_signal(&pipeline->has_work);
    pthread_mutex_unlock(&pipeline->lock);
}

static void record_loss(struct pipeline *pipeline)
{
    struct range lost = pipeline->unrecorded;
    if (!range_length(lost))
        return;
    struct batch *batch = batch_new();
    batch_add(batch, EVENT_LOSS, lost.start_ns, range_length(lost));
    pipeline->unrecorded = (struct range){0};
    enqueue(pipeline, batch);
}

static void on_named(uv_async_t *wake)
{
    struct pipeline *pipeline = wake->data;
    pthread_mutex_lock(&pipeline->lock);
    struct parcel *parcel = pipeline->named.first;
    pipeline->named.first = NULL;
    pthread_mutex_unlock(&pipeline->lock);

    while (parcel) {
        struct parcel *next = parcel->next;
        pipeline->bytes -= parcel->bytes;
        pipeline->take(pipeline->context, parcel->batch);
        batch_free(parcel->batch);
        free(parcel);
        parcel = next;
    }
    record_loss(pipeline);
}

struct pipeline *pipeline_new(uv_loop_t *loop, const struct request *request,
                              void (*take)(void *context, const struct batch *batch), void *context)
{
    struct pipeline *pipeline = xcalloc(1, sizeof *pipeline);
    pipeline->request = request;
    pipeline->take = take;
    pipeline->context = context;
    uv_async_init(loop, &pipeline->wake, on_named);
    pipeline->wake.data = pipeline;
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->has_work, NULL);
    pipeline->thread = worker_start(name_batches, pipeline);
    return pipeline;
}

static void widen(struct range *range, const struct event *event)
{
    int64_t end_ns = event->time_ns + (event->duration_ns ? event->duration_ns : 1);
    if (!range_length(*range) || event->time_ns < range->start_ns)
        range->start_ns = event->time_ns;
    if (end_ns > range->end_ns)
        range->end_ns = end_ns;
}

static void copy_event(struct batch *batch, const struct event *event)
{
    struct event *copy = batch_add(batch, event->kind, 0, 0);
    *copy = *event;
    switch (event->kind) {
    case EVENT_FACT:
        copy->fact.text = batch_text(batch, event->fact.text);
        break;
    case EVENT_MARKER:
        copy->marker.label = batch_text(batch, event->marker.label);
        break;
    case EVENT_NOTICE:
        copy->notice = batch_text(batch, event->notice);
        break;
    case EVENT_PROCESS_NAME:
    case EVENT_THREAD_NAME:
    case EVENT_FORK:
    case EVENT_EXEC:
    case EVENT_THREAD_EXIT:
    case EVENT_EXIT:
        copy->task.name = batch_text(batch, event->task.name);
        break;
    case EVENT_MAP:
    case EVENT_UNMAP:
        copy->mapping.path = batch_text(batch, event->mapping.path);
        copy->mapping.id = batch_text(batch, event->mapping.id);
        break;
    default:
        break;
    }
}

/* Replaces the samples with one loss. The rest is small, and later samples need it for names. */
static struct batch *without_samples(struct batch *batch)
{
    struct batch *rest = batch_new();
    struct range lost = {0};
    rest->origin = batch->origin;
    rest->complete_ns = batch->complete_ns;
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_SAMPLE || event->kind == EVENT_RAW_SAMPLE ||
            event->kind == EVENT_COVERED)
            widen(&lost, event);
        else
            copy_event(rest, event);
    }
    if (range_length(lost))
        batch_add(rest, EVENT_LOSS, lost.start_ns, range_length(lost));
    batch_free(batch);
    return rest;
}

static void drop(struct pipeline *pipeline, struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++)
        if (batch->events[i].time_ns)
            widen(&pipeline->unrecorded, &batch->events[i]);
    batch_free(batch);
}

void pipeline_add(struct pipeline *pipeline, struct batch *batch)
{
    bool overflows = pipeline->request->target != TARGET_FILE &&
                     pipeline->bytes >= PIPELINE_OVERFLOW_BYTES &&
                     pipeline->overflowed_ms != uv_now(pipeline->wake.loop);
    if (!overflows)
        enqueue(pipeline, batch);
    else if (pipeline->bytes < 2 * (size_t)PIPELINE_OVERFLOW_BYTES)
        enqueue(pipeline, without_samples(batch));
    else
        drop(pipeline, batch);
}

bool pipeline_is_full(const struct pipeline *pipeline)
{
    return pipeline->bytes >= PIPELINE_FULL_BYTES;
}

bool pipeline_is_empty(const struct pipeline *pipeline)
{
    return pipeline->bytes == 0;
}

void pipeline_hurry(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    for (struct parcel *parcel = pipeline->unnamed.first; parcel; parcel = parcel->next)
        parcel->batch = without_samples(parcel->batch);
    pthread_mutex_unlock(&pipeline->lock);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void pipeline_close(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_closing = true;
    pthread_cond_signal(&pipeline->has_work);
    pthread_mutex_unlock(&pipeline->lock);
    pthread_join(pipeline->thread, NULL);
    pthread_cond_destroy(&pipeline->has_work);
    pthread_mutex_destroy(&pipeline->lock);
    uv_close((uv_handle_t *)&pipeline->wake, on_closed);
}
