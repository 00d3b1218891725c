#include "core/run/frame_times.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BUCKET_RATIO 1.01

static size_t bucket_of(int64_t length_ns)
{
    double bucket = round(log((double)length_ns / NS_PER_US) / log(BUCKET_RATIO));
    return (size_t)fmin(fmax(bucket, 0), FRAME_TIME_BUCKETS - 1);
}

void frame_times_add(struct frame_times *times, const struct event *shown, size_t budget_bytes)
{
    struct frame_time frame = {event_range(shown).end_ns, shown->duration_ns};
    if (times->count > budget_bytes / 2 / sizeof frame) {
        size_t dropped = times->count / 4 + 1;
        times->count -= dropped;
        memmove(times->recent, times->recent + dropped, times->count * sizeof frame);
    }
    times->recent = xreserve(times->recent, &times->capacity, times->count + 1, sizeof frame);
    times->recent[times->count++] = frame;
    struct range end = {frame.end_ns, frame.end_ns + 1};
    times->extent = times->total++ ? range_union(times->extent, end) : end;
    times->buckets[bucket_of(frame.length_ns)]++;
}

void frame_times_release(struct frame_times *times)
{
    free(times->recent);
}

/* The nearest rank, from 1. */
static uint64_t rank_of(uint64_t count, unsigned percent)
{
    return (count * percent + 99) / 100;
}

static int64_t bucket_percentile(const struct frame_times *times, unsigned percent)
{
    size_t bucket = 0;
    uint64_t rank = rank_of(times->total, percent);
    for (uint64_t seen = times->buckets[0]; seen < rank && bucket + 1 < FRAME_TIME_BUCKETS;)
        seen += times->buckets[++bucket];
    return llround(NS_PER_US * pow(BUCKET_RATIO, (double)bucket));
}

struct frame_percentiles frame_times_percentiles(const struct frame_times *times,
                                                 struct range range)
{
    if (times->total > times->count && range.start_ns <= times->extent.start_ns &&
        range.end_ns >= times->extent.end_ns)
        return (struct frame_percentiles){times->total, bucket_percentile(times, 50),
                                          bucket_percentile(times, 99),
                                          bucket_percentile(times, 100)};
    int64_t *lengths = xcalloc(times->count + 1, sizeof *lengths);
    size_t count = 0;
    for (size_t i = 0; i < times->count; i++)
        if (range_holds(range, times->recent[i].end_ns))
            lengths[count++] = times->recent[i].length_ns;
    qsort(lengths, count, sizeof *lengths, time_compare);
    struct frame_percentiles found = {0};
    if (count)
        found = (struct frame_percentiles){count, lengths[rank_of(count, 50) - 1],
                                           lengths[rank_of(count, 99) - 1], lengths[count - 1]};
    free(lengths);
    return found;
}

void frame_times_describe(const struct frame_times *times, struct batch *batch)
{
    for (size_t i = 0; i < times->count; i++) {
        const struct frame_time *frame = &times->recent[i];
        batch_add(batch, EVENT_SHOWN, frame->end_ns - frame->length_ns, frame->length_ns);
    }
}
