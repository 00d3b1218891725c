#include "collectors/session/symbolize_queue.h"

#include <stdlib.h>

#include "collectors/os/worker.h"
#include "collectors/symbols/symbolizer.h"

struct parcel {
    struct batch *batch;
    size_t bytes; /* as counted on the way in; the symbolizer changes the batch's size */
    struct parcel *next;
};

struct queue {
    struct parcel *first, *last;
};

struct symbolize_queue {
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
    struct symbolize_queue *queue = argument;
    struct namer *symbolizer = symbolizer_new(queue->request);
    os_name_thread("namer");
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closing) {
        struct parcel *parcel = queue->unnamed.first;
        if (!parcel) {
            pthread_cond_wait(&queue->has_work, &queue->lock);
            continue;
        }
        queue->unnamed.first = parcel->next;
        pthread_mutex_unlock(&queue->lock);
        symbolizer_name_batch(symbolizer, parcel->batch);
        pthread_mutex_lock(&queue->lock);
        push(&queue->named, parcel);
        uv_async_send(&queue->wake);
    }
    pthread_mutex_unlock(&queue->lock);
    symbolizer_free(symbolizer);
    return NULL;
}

static void enqueue(struct symbolize_queue *queue, struct batch *batch)
{
    struct parcel *parcel = xmalloc(sizeof *parcel);
    *parcel = (struct parcel){.batch = batch, .bytes = batch_bytes(batch)};
    if (queue->bytes < SYMBOLIZE_QUEUE_OVERFLOW_BYTES)
        queue->overflowed_ms = uv_now(queue->wake.loop);
    queue->bytes += parcel->bytes;

    pthread_mutex_lock(&queue->lock);
    push(&queue->unnamed, parcel);
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
}

static void record_loss(struct symbolize_queue *queue)
{
    struct range lost = queue->unrecorded;
    if (!range_length(lost))
        return;
    struct batch *batch = batch_new();
    batch_add(batch, EVENT_LOSS, lost.start_ns, range_length(lost));
    queue->unrecorded = (struct range){0};
    enqueue(queue, batch);
}

static void on_named(uv_async_t *wake)
{
    struct symbolize_queue *queue = wake->data;
    pthread_mutex_lock(&queue->lock);
    struct parcel *parcel = queue->named.first;
    queue->named.first = NULL;
    pthread_mutex_unlock(&queue->lock);

    while (parcel) {
        struct parcel *next = parcel->next;
        queue->bytes -= parcel->bytes;
        queue->take(queue->context, parcel->batch);
        batch_free(parcel->batch);
        free(parcel);
        parcel = next;
    }
    record_loss(queue);
}

struct symbolize_queue *symbolize_queue_new(uv_loop_t *loop, const struct request *request,
                                            void (*take)(void *context, const struct batch *batch),
                                            void *context)
{
    struct symbolize_queue *queue = xcalloc(1, sizeof *queue);
    queue->request = request;
    queue->take = take;
    queue->context = context;
    uv_async_init(loop, &queue->wake, on_named);
    queue->wake.data = queue;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->has_work, NULL);
    queue->thread = worker_start(name_batches, queue);
    return queue;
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

static void drop(struct symbolize_queue *queue, struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++)
        if (batch->events[i].time_ns)
            widen(&queue->unrecorded, &batch->events[i]);
    batch_free(batch);
}

void symbolize_queue_add(struct symbolize_queue *queue, struct batch *batch)
{
    bool overflows = queue->request->target != TARGET_FILE &&
                     queue->bytes >= SYMBOLIZE_QUEUE_OVERFLOW_BYTES &&
                     queue->overflowed_ms != uv_now(queue->wake.loop);
    if (!overflows)
        enqueue(queue, batch);
    else if (queue->bytes < 2 * (size_t)SYMBOLIZE_QUEUE_OVERFLOW_BYTES)
        enqueue(queue, without_samples(batch));
    else
        drop(queue, batch);
}

bool symbolize_queue_is_full(const struct symbolize_queue *queue)
{
    return queue->bytes >= SYMBOLIZE_QUEUE_FULL_BYTES;
}

bool symbolize_queue_is_empty(const struct symbolize_queue *queue)
{
    return queue->bytes == 0;
}

void symbolize_queue_hurry(struct symbolize_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    for (struct parcel *parcel = queue->unnamed.first; parcel; parcel = parcel->next)
        parcel->batch = without_samples(parcel->batch);
    pthread_mutex_unlock(&queue->lock);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void symbolize_queue_close(struct symbolize_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    pthread_cond_destroy(&queue->has_work);
    pthread_mutex_destroy(&queue->lock);
    uv_close((uv_handle_t *)&queue->wake, on_closed);
}
