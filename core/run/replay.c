/* Turns what a run holds back into batches. */
#include "core/profile/batch_copier.h"
#include "core/run/run.h"

enum {
    SAMPLES_PER_BATCH = 8192,
};

struct replay {
    void (*take)(void *context, const struct batch *batch);
    void *context;
    struct batch_copier copier; /* its batch is the replay's own */
};

static void hand_over(struct replay *replay)
{
    replay->take(replay->context, replay->copier.batch);
    batch_free(replay->copier.batch);
    batch_copier_begin(&replay->copier, replay->copier.catalog, batch_new());
}

static void add_stored_sample(void *context, const struct stored_sample *stored)
{
    struct replay *replay = context;
    struct batch_copier *copier = &replay->copier;
    struct sample_event *sample =
        &batch_add(copier->batch, EVENT_SAMPLE, stored->time_ns, 0)->sample;
    sample->tick = stored->tick;
    struct thread thread = catalog_describe_thread(copier->catalog, stored->thread);
    sample->thread = batch_copier_thread(copier, stored->thread, &thread);
    batch_copier_stack(copier, stored->stack, sample);
    if (copier->batch->event_count >= SAMPLES_PER_BATCH)
        hand_over(replay);
}

void run_replay(const struct run *run, void (*take)(void *context, const struct batch *batch),
                void *context)
{
    struct replay replay = {.take = take, .context = context};
    struct batch *batch = batch_new();
    batch_copier_begin(&replay.copier, history_catalog(run->history), batch);
    for (enum fact_key key = 0; key < FACT_COUNT; key++)
        if (run->facts[key].known)
            batch_add_fact(batch, key, run->facts[key].text, run->facts[key].number);
    history_describe_coverage(run->history, batch);
    readings_describe(run->readings, batch);
    markers_describe(run->markers, batch);
    hand_over(&replay);

    history_visit(run->history, RANGE_ALL, add_stored_sample, &replay);
    replay.copier.batch->complete_ns = run->complete_ns;
    take(context, replay.copier.batch);
    batch_free(replay.copier.batch);
    batch_copier_release(&replay.copier);
}
