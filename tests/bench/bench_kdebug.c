/* How fast the kernel's records are decoded: 24 busy cores at 1 kHz, with stacks 24 frames deep. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "collectors/kperf/decoder.h"
#include "core/base/buffer.h"

enum {
    CPUS = 24,
    TICKS_PER_BATCH = 100,
    TICKS_PER_READ = 10,
    BATCHES = 2000,
    DEPTH = 24,
};

/* The CPUs log in step, so that every record belongs to another bracket than the one before it. */
static void add_on_each_cpu(struct buffer *records, uint32_t id, const uint64_t *args)
{
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        uint64_t second = id == KDEBUG_THREAD_INFO ? 1000 + cpu : args[1];
        struct kdebug_record record = {.time = 0,
                                       .args = {args[0], second, args[2], args[3]},
                                       .tid = 1000 + cpu,
                                       .id = id,
                                       .cpu = cpu};
        buffer_add(records, &record, sizeof record);
    }
}

static void add_tick(struct buffer *records)
{
    const uint64_t thread[4] = {4211, 0, 0, 1};
    add_on_each_cpu(records, KDEBUG_SAMPLE | KDEBUG_START, (uint64_t[4]){0x100d, 1, 0, 1});
    add_on_each_cpu(records, KDEBUG_THREAD_INFO, thread);
    add_on_each_cpu(records, KDEBUG_KERNEL_HEADER, (uint64_t[4]){0x4c});
    add_on_each_cpu(records, KDEBUG_THREAD_COUNTS, (uint64_t[4]){2, 1});
    add_on_each_cpu(records, KDEBUG_SAMPLE | KDEBUG_END, (uint64_t[4]){0x100d});
    add_on_each_cpu(records, KDEBUG_SAMPLE | KDEBUG_START, (uint64_t[4]){9, 1});
    add_on_each_cpu(records, KDEBUG_USER_HEADER, (uint64_t[4]){0x45, DEPTH + 2});
    for (uint64_t at = 0x104000000; at < 0x104000000 + DEPTH * 4; at += 16)
        add_on_each_cpu(records, KDEBUG_USER_WORDS, (uint64_t[4]){at, at + 4, at + 8, at + 12});
    add_on_each_cpu(records, KDEBUG_USER_WORDS, (uint64_t[4]){0, 0x104001000});
    add_on_each_cpu(records, KDEBUG_THREAD_INFO, thread);
    add_on_each_cpu(records, KDEBUG_SAMPLE | KDEBUG_END, (uint64_t[4]){9});
}

int main(void)
{
    struct buffer bytes = {0};
    for (int i = 0; i < TICKS_PER_READ; i++)
        add_tick(&bytes);
    struct kdebug_record *records = (void *)bytes.data;
    size_t count = bytes.size / sizeof *records;
    struct kperf_decoder *decoder = kperf_decoder_new(&(struct kperf_decoder_options){
        .xnu = NULL, .timebase = {125, 3}, .is_arm = true, .subject = PID_UNKNOWN});

    /* Stamping the records stands in for the kernel's copy, and is counted too. */
    uint64_t decoded = 0;
    uint64_t samples = 0;
    clock_t start = clock();
    for (int i = 0; i < BATCHES; i++) {
        struct batch *batch = batch_new();
        for (int read = 0; read < TICKS_PER_BATCH / TICKS_PER_READ; read++) {
            for (size_t j = 0; j < count; j++)
                records[j].time = UINT64_C(1) << 40 | (decoded++ << 6);
            kperf_decoder_feed(decoder, records, count, batch);
        }
        for (size_t j = 0; j < batch->event_count; j++)
            samples += batch->events[j].kind == EVENT_RAW_SAMPLE &&
                       batch->events[j].raw.user_depth == DEPTH;
        batch_free(batch);
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("million records a second: %.1f\n", (double)decoded / seconds / 1e6);
    printf("million samples a second: %.2f\n", (double)samples / seconds / 1e6);
    kperf_decoder_free(decoder);
    buffer_release(&bytes);
    return samples == (uint64_t)BATCHES * TICKS_PER_BATCH * CPUS ? EXIT_SUCCESS : EXIT_FAILURE;
}
