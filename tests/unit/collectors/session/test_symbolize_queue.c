/* This program has a symbolizer of its own, which can be made to stall. */
#include <pthread.h>
#include <stdlib.h>

#include "collectors/session/symbolize_queue.h"
#include "collectors/symbols/symbolizer.h"
#include "tests/unit/support/support.h"

static pthread_mutex_t stall = PTHREAD_MUTEX_INITIALIZER;

struct symbolizer *symbolizer_new(const struct request *request)
{
    (void)request;
    return NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    (void)symbolizer;
}

void symbolizer_name_batch(struct symbolizer *symbolizer, struct batch *batch)
{
    (void)symbolizer, (void)batch;
    pthread_mutex_lock(&stall);
    pthread_mutex_unlock(&stall);
}

struct rig {
    uv_loop_t loop;
    struct request request;
    struct symbolize_queue *queue;
    struct buffer seen;
};

static void take(void *context, const struct batch *batch)
{
    struct buffer *seen = context;
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_MAP)
            buffer_printf(seen, "%s ", event->mapping.path);
        else
            buffer_printf(seen, "%s%d ", event->kind == EVENT_LOSS ? "lost" : "s",
                          (int)event->time_ns);
    }
}

static void open_stalled(struct rig *rig, enum target_kind target)
{
    *rig = (struct rig){.request.target = target};
    uv_loop_init(&rig->loop);
    rig->queue = symbolize_queue_new(&rig->loop, &rig->request, take, &rig->seen);
    pthread_mutex_lock(&stall);
}

/* A sample and a mapping, in a batch of this many bytes. */
static void add(struct rig *rig, int time_ns, size_t bytes)
{
    struct batch *batch = batch_new();
    add_sample(batch, time_ns, 100, "main");
    batch_add(batch, EVENT_MAP, time_ns, 0)->mapping.path = batch_text(batch, "lib");
    arena_alloc(&batch->arena, bytes);
    symbolize_queue_add(rig->queue, batch);
}

static void drain(struct rig *rig)
{
    pthread_mutex_unlock(&stall);
    while (!symbolize_queue_is_empty(rig->queue))
        uv_run(&rig->loop, UV_RUN_ONCE);
    assert_false(symbolize_queue_is_full(rig->queue));
    symbolize_queue_close(rig->queue);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&rig->loop), 0);
}

static void expect(struct rig *rig, const char *wanted)
{
    drain(rig);
    assert_string_equal(buffer_text(&rig->seen), wanted);
    buffer_release(&rig->seen);
}

static void a_file_is_told_to_wait_and_loses_nothing(void **state)
{
    (void)state;
    struct rig rig;
    open_stalled(&rig, TARGET_FILE);
    add(&rig, 1, 8);
    assert_false(symbolize_queue_is_full(rig.queue));
    add(&rig, 2, SYMBOLIZE_QUEUE_FULL_BYTES);
    assert_true(symbolize_queue_is_full(rig.queue));
    add(&rig, 3, 8);
    expect(&rig, "s1 lib s2 lib s3 lib ");
}

static void a_hurry_gives_up_what_still_waits(void **state)
{
    (void)state;
    struct rig rig;
    open_stalled(&rig, TARGET_MACHINE);
    add(&rig, 1, 8);
    add(&rig, 2, 8);
    symbolize_queue_hurry(rig.queue);
    drain(&rig);
    assert_contains(buffer_text(&rig.seen), "lib lost2 ");
    buffer_release(&rig.seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_told_to_wait_and_loses_nothing),
        cmocka_unit_test(a_hurry_gives_up_what_still_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
