#include "tests/bench/synthetic.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum {
    BLOCK_SIZE = 64 << 10
};

struct synthetic synthetic_begin(void)
{
    struct synthetic synthetic = {.batch = batch_new()};
    batch_add_fact(synthetic.batch, FACT_UNIT, NULL, UNIT_NS);
    return synthetic;
}

static uint32_t image_of(struct synthetic *synthetic, unsigned program)
{
    if (!map_get(&synthetic->images, program)) {
        char name[32];
        snprintf(name, sizeof name, "program%u", program);
        map_put(&synthetic->images, program,
                batch_add_image(synthetic->batch, &(struct image){.name = name}) + 1);
    }
    return (uint32_t)map_get(&synthetic->images, program) - 1;
}

static uint32_t frame_of(struct synthetic *synthetic, unsigned program, unsigned function,
                         unsigned place)
{
    uint64_t offset = function * 256 + place * 4;
    uint64_t key = (uint64_t)program << 32 | offset;
    if (!map_get(&synthetic->frames, key)) {
        char name[64];
        snprintf(name, sizeof name, "%u compiler::Pass::visit(Node const&)", function);
        struct batch_frame frame = {
            .name = name, .image = image_of(synthetic, program), .offset = offset};
        map_put(&synthetic->frames, key, batch_add_frame(synthetic->batch, &frame) + 1);
    }
    return (uint32_t)map_get(&synthetic->frames, key) - 1;
}

static uint32_t thread_of(struct synthetic *synthetic, const struct synthetic_sample *sample)
{
    if (!map_get(&synthetic->threads, sample->tid)) {
        uint32_t image = image_of(synthetic, sample->program);
        struct thread thread = {.pid = sample->pid,
                                .tid = sample->tid,
                                .process_name = synthetic->batch->images[image].name};
        map_put(&synthetic->threads, sample->tid, batch_add_thread(synthetic->batch, &thread) + 1);
    }
    return (uint32_t)map_get(&synthetic->threads, sample->tid) - 1;
}

unsigned synthetic_add(struct synthetic *synthetic, const struct synthetic_sample *sample)
{
    struct batch *batch = synthetic->batch;
    uint32_t *frames = arena_alloc(&batch->arena, SYNTHETIC_DEPTH * sizeof *frames);
    unsigned leaf = 0;
    for (unsigned level = 0; level < SYNTHETIC_DEPTH; level++) {
        /* A step towards the root halves the number of stacks that differ. */
        uint64_t branch = sample->path >> level;
        unsigned function = hash_pair(branch, level) % SYNTHETIC_FUNCTIONS;
        frames[level] = frame_of(synthetic, sample->program, function, branch % 2);
        leaf = level == 0 ? function : leaf;
    }
    if (sample->address) {
        char name[32];
        snprintf(name, sizeof name, "0x%" PRIx64, sample->address);
        frames[0] = batch_add_frame(
            batch,
            &(struct batch_frame){.name = name, .image = IMAGE_NONE, .offset = sample->address});
    }
    struct sample_event event = {
        .tick = {.weight = NS_PER_MS, .count = 1, .cpu = (int16_t)(sample->tid % 24)},
        .thread = thread_of(synthetic, sample),
        .depth = SYNTHETIC_DEPTH,
        .frames = frames};
    batch_add(batch, EVENT_SAMPLE, sample->time_ns, 0)->sample = event;
    return leaf;
}

struct batch *synthetic_end(struct synthetic *synthetic)
{
    map_release(&synthetic->images);
    map_release(&synthetic->frames);
    map_release(&synthetic->threads);
    return synthetic->batch;
}

void synthetic_record(struct recording_encoder *encoder, const struct batch *batch,
                      struct buffer *file)
{
    struct buffer records = {0};
    recording_encoder_add(encoder, batch, &records);
    for (size_t at = 0; at < records.size; at += BLOCK_SIZE)
        recording_add_block(file, records.data + at, MIN(records.size - at, BLOCK_SIZE));
    buffer_release(&records);
}

double synthetic_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
