/* The output of `log stream`, on into a run, where markers are merged. */
#include <stdint.h>

#include "collectors/log/stream.h"
#include "core/run/run.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_watched(void *context, int32_t pid)
{
    (void)context;
    return pid % 2 == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct log_stream stream = {.clock = {{125, 3}, NS_PER_S}, .is_watched = is_watched};
    struct batch *batch = batch_new();
    log_stream_init(&stream, 0);
    log_stream_add(&stream, (const char *)data, size / 2, NS_PER_S, batch);
    log_stream_flush(&stream, 2 * NS_PER_S, false, batch);
    log_stream_add(&stream, (const char *)data + size / 2, size - size / 2, 2 * NS_PER_S, batch);
    log_stream_flush(&stream, 3 * NS_PER_S, true, batch);
    struct run *run = run_new(1 << 20);
    run_add(run, batch);
    markers_stats(run->markers, RANGE_ALL);
    run_free(run);
    batch_free(batch);
    log_stream_release(&stream);
    return 0;
}
