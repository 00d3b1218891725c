/*
 * Writes the live recording of 32 cores at 4 kHz to standard output until it is closed: 4,096
 * stacks, 24 deep, on 32 threads, and ten late frames a second. With the argument `growing` it has
 * 1 kHz and 131,072 stacks, so that history must make room again and again. Exits with 1 if it
 * cannot keep up with the clock.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "collectors/os/os.h"
#include "tests/bench/synthetic.h"

enum {
    CORES = 32,
    BATCH_MS = 100,
};

#define BATCH_NS (BATCH_MS * NS_PER_MS)
#define LAG_LIMIT_NS (5 * NS_PER_S)

struct load {
    int64_t rate_hz;
    uint64_t stacks;
    bool grows;
};

static struct batch *make_batch(struct load load, int64_t start_ns)
{
    struct synthetic synthetic = synthetic_begin();
    struct batch *batch = synthetic.batch;
    for (int64_t i = 0; i < CORES * load.rate_hz * BATCH_MS / 1000; i++) {
        struct synthetic_sample sample = {.time_ns = start_ns + i / CORES * NS_PER_S / load.rate_hz,
                                          .pid = 1,
                                          .tid = 1 + i % CORES,
                                          .path = hash_pair(start_ns + i, 1) % load.stacks};
        synthetic_add(&synthetic, &sample);
        struct tick *tick = &batch->events[batch->event_count - 1].sample.tick;
        tick->weight = NS_PER_S / load.rate_hz;
        tick->cpu = (int16_t)(i % CORES);
    }
    batch_add(batch, EVENT_COVERED, start_ns, BATCH_NS);
    batch_add_fact(batch, FACT_FRAME_SOURCE, "hitches", 0);
    batch_add(batch, EVENT_MARKER, start_ns + BATCH_NS / 2, BATCH_NS / 4)->marker =
        (struct marker_event){.kind = MARKER_HITCH, .pid = 1, .frames = 2};
    batch->complete_ns = start_ns + BATCH_NS;
    return synthetic_end(&synthetic);
}

/* Where the same stacks will do, only their times are moved on, to leave the CPU to xctop. */
static struct batch *next_batch(struct load load, struct batch *batch)
{
    if (load.grows) {
        int64_t start_ns = batch->complete_ns;
        batch_free(batch);
        return make_batch(load, start_ns);
    }
    for (size_t i = 0; i < batch->event_count; i++)
        batch->events[i].time_ns += batch->events[i].kind == EVENT_FACT ? 0 : BATCH_NS;
    batch->complete_ns += BATCH_NS;
    return batch;
}

static bool send_batch(struct recording_encoder *encoder, const struct batch *batch,
                       struct buffer *file)
{
    synthetic_record(encoder, batch, file);
    bool sent = fwrite(file->data, 1, file->size, stdout) == file->size && fflush(stdout) == 0;
    buffer_consume(file, file->size);
    return sent;
}

int main(int argc, char **argv)
{
    bool grows = argc > 1 && strcmp(argv[1], "growing") == 0;
    struct load load = {grows ? 1000 : 4000, grows ? 1 << 17 : 4096, grows};
    struct recording_encoder *encoder = recording_encoder_new();
    struct batch *batch = make_batch(load, 0);
    struct buffer file = {0};
    recording_add_header(&file);
    int64_t start_ns = os_now_ns(), ahead_ns = 0;
    while (ahead_ns > -LAG_LIMIT_NS && send_batch(encoder, batch, &file)) {
        ahead_ns = batch->complete_ns - (os_now_ns() - start_ns);
        if (ahead_ns > 0)
            uv_sleep((unsigned)(ahead_ns / NS_PER_MS));
        batch = next_batch(load, batch);
    }
    buffer_release(&file);
    batch_free(batch);
    recording_encoder_free(encoder);
    return ahead_ns > -LAG_LIMIT_NS ? EXIT_SUCCESS : EXIT_FAILURE;
}
