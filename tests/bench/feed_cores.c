/*
 * Writes the live recording of 32 cores at 4 kHz to standard output until it is closed: 4,096
 * stacks, 24 deep, on 32 threads, and ten late frames a second. Exits with 1 if it cannot keep up
 * with the clock.
 */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "collectors/os/os.h"
#include "core/recording/recording.h"
#include "tests/bench/synthetic.h"

enum {
    CORES = 32,
    RATE_HZ = 4000,
    STACKS = 4096,
    BATCH_MS = 100,
    BATCH_SAMPLES = CORES * RATE_HZ * BATCH_MS / 1000,
    BLOCK_SIZE = 64 << 10,
};

#define BATCH_NS (BATCH_MS * NS_PER_MS)
#define LAG_LIMIT_NS (5 * NS_PER_S)

/* One batch is made, and its times are moved on for each round, to leave the CPU to xctop. */
static struct batch *make_batch(void)
{
    struct synthetic synthetic = synthetic_begin();
    struct batch *batch = synthetic.batch;
    for (uint64_t i = 0; i < BATCH_SAMPLES; i++) {
        int64_t time_ns = (int64_t)(i / CORES) * NS_PER_S / RATE_HZ;
        synthetic_add(&synthetic, &(struct synthetic_sample){.time_ns = time_ns,
                                                             .pid = 1,
                                                             .tid = 1 + i % CORES,
                                                             .program = 0,
                                                             .path = hash_pair(i, 1) % STACKS});
        struct tick *tick = &batch->events[batch->event_count - 1].sample.tick;
        tick->weight = NS_PER_S / RATE_HZ;
        tick->cpu = (int16_t)(i % CORES);
    }
    batch_add(batch, EVENT_COVERED, 0, BATCH_NS);
    batch_add_fact(batch, FACT_FRAME_SOURCE, "hitches", 0);
    batch_add(batch, EVENT_MARKER, BATCH_NS / 2, BATCH_NS / 4)->marker =
        (struct marker_event){.kind = MARKER_HITCH, .pid = 1, .frames = 2};
    batch->complete_ns = BATCH_NS;
    map_release(&synthetic.images);
    map_release(&synthetic.frames);
    map_release(&synthetic.threads);
    return batch;
}

static bool send_batch(struct recording_encoder *encoder, const struct batch *batch,
                       struct buffer *file)
{
    struct buffer records = {0};
    recording_encoder_add(encoder, batch, &records);
    for (size_t at = 0; at < records.size; at += BLOCK_SIZE)
        recording_add_block(file, records.data + at,
                            records.size - at < BLOCK_SIZE ? records.size - at : BLOCK_SIZE);
    bool sent = fwrite(file->data, 1, file->size, stdout) == file->size && fflush(stdout) == 0;
    buffer_consume(file, file->size);
    buffer_release(&records);
    return sent;
}

int main(void)
{
    struct recording_encoder *encoder = recording_encoder_new();
    struct batch *batch = make_batch();
    struct buffer file = {0};
    recording_add_header(&file);
    int64_t start_ns = os_now_ns(), ahead_ns = 0;
    while (ahead_ns > -LAG_LIMIT_NS && send_batch(encoder, batch, &file)) {
        ahead_ns = batch->complete_ns - (os_now_ns() - start_ns);
        if (ahead_ns > 0)
            uv_sleep((unsigned)(ahead_ns / NS_PER_MS));
        for (size_t i = 0; i < batch->event_count; i++)
            batch->events[i].time_ns += batch->events[i].kind == EVENT_FACT ? 0 : BATCH_NS;
        batch->complete_ns += BATCH_NS;
    }
    buffer_release(&file);
    batch_free(batch);
    recording_encoder_free(encoder);
    return ahead_ns > -LAG_LIMIT_NS ? EXIT_SUCCESS : EXIT_FAILURE;
}
