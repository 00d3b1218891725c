/* Turns what a run holds back into batches. */
#include <stdlib.h>

#include "core/base/map.h"
#include "core/run/run.h"

enum {
    SAMPLES_PER_BATCH = 8192,
};

struct replay {
    const struct catalog *catalog;
    void (*take)(void *context, const struct batch *batch);
    void *context;
    struct batch *batch;
    struct map images, frames, threads; /* a catalog id to its index in the batch, plus one */
};

static void hand_over(struct replay *replay)
{
    replay->take(replay->context, replay->batch);
    batch_free(replay->batch);
    replay->batch = batch_new();
    map_clear(&replay->images);
    map_clear(&replay->frames);
    map_clear(&replay->threads);
}

static uint32_t image_index(struct replay *replay, uint32_t id)
{
    if (id == IMAGE_NONE)
        return IMAGE_NONE;
    if (!map_get(&replay->images, id))
        map_put(&replay->images, id,
                batch_add_image(replay->batch, catalog_image(replay->catalog, id)) + 1);
    return (uint32_t)map_get(&replay->images, id) - 1;
}

static uint32_t frame_index(struct replay *replay, uint32_t id)
{
    if (!map_get(&replay->frames, id)) {
        struct batch_frame frame = catalog_describe_frame(replay->catalog, id);
        frame.image = image_index(replay, frame.image);
        map_put(&replay->frames, id, batch_add_frame(replay->batch, &frame) + 1);
    }
    return (uint32_t)map_get(&replay->frames, id) - 1;
}

static uint32_t thread_index(struct replay *replay, uint32_t id)
{
    if (!map_get(&replay->threads, id)) {
        struct thread thread = catalog_describe_thread(replay->catalog, id);
        map_put(&replay->threads, id, batch_add_thread(replay->batch, &thread) + 1);
    }
    return (uint32_t)map_get(&replay->threads, id) - 1;
}

static void add_stored_sample(void *context, const struct stored_sample *stored)
{
    struct replay *replay = context;
    uint32_t frames[STACK_DEPTH_LIMIT];
    struct sample_event sample = {.tick = stored->tick,
                                  .thread = thread_index(replay, stored->thread)};
    for (uint32_t id = stored->stack; id != STACK_ROOT;) {
        const struct stack *stack = catalog_stack(replay->catalog, id);
        frames[sample.depth++] = frame_index(replay, stack->frame);
        id = stack->caller;
    }
    sample.frames = arena_copy(&replay->batch->arena, frames, sample.depth * sizeof *frames);
    batch_add(replay->batch, EVENT_SAMPLE, stored->time_ns, 0)->sample = sample;
    if (replay->batch->event_count >= SAMPLES_PER_BATCH)
        hand_over(replay);
}

void run_replay(const struct run *run, void (*take)(void *context, const struct batch *batch),
                void *context)
{
    struct replay replay = {.catalog = history_catalog(run->history),
                            .take = take,
                            .context = context,
                            .batch = batch_new()};
    for (enum fact_key key = 0; key < FACT_COUNT; key++)
        if (run->facts[key].known)
            batch_add_fact(replay.batch, key, run->facts[key].text, run->facts[key].number);
    history_describe_coverage(run->history, replay.batch);
    readings_describe(run->readings, replay.batch);
    markers_describe(run->markers, replay.batch);
    hand_over(&replay);

    history_visit(run->history, RANGE_ALL, add_stored_sample, &replay);
    replay.batch->complete_ns = run->complete_ns;
    hand_over(&replay);

    batch_free(replay.batch);
    map_release(&replay.images);
    map_release(&replay.frames);
    map_release(&replay.threads);
}
