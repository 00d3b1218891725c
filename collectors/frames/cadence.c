#include "collectors/frames/cadence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An app that draws few frames does not wait for all of CADENCE_WARM_UP. */
#define LONGEST_WARM_UP_NS (2 * NS_PER_S)

enum {
    FEWEST_INTERVALS = 8, /* from which a rate is inferred */
    FRAMES_PER_INFERENCE = 32,
};

void cadence_init(struct cadence *cadence, const char *source, double fps)
{
    *cadence = (struct cadence){.source = source, .is_period_given = fps > 0};
    if (fps > 0)
        cadence->period_ns = llround((double)NS_PER_S / fps);
}

static int compare_intervals(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool is_near(int64_t ns, int64_t wanted_ns, double tolerance)
{
    return fabs((double)(ns - wanted_ns)) <= (double)wanted_ns * tolerance;
}

/* Snaps a period to a display's usual one within 2%, which takes out the clock's jitter. */
static int64_t nearest_display_period(int64_t ns)
{
    static const int rates[] = {24, 30, 40, 48, 50, 60, 75, 80, 90, 100, 120, 144, 165, 240};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (is_near(ns, NS_PER_S / rates[i], 0.02))
            return llround((double)NS_PER_S / rates[i]);
    return ns;
}

/*
 * The median interval, since the shortest ones are an app catching up. But if a quarter of them
 * are a half or a third of that, the display is faster and the app misses most of its refreshes.
 */
static int64_t infer_period(const struct cadence *cadence)
{
    int64_t sorted[CADENCE_MEMORY];
    size_t count = cadence->frame_count < CADENCE_MEMORY ? cadence->frame_count : CADENCE_MEMORY;
    memcpy(sorted, cadence->intervals, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_intervals);
    int64_t median_ns = sorted[(count - 1) / 2];
    for (int refreshes = 3; refreshes > 1; refreshes--) {
        size_t near = 0;
        for (size_t i = 0; i < count; i++)
            near += is_near(sorted[i], median_ns / refreshes, 0.05);
        if (near * 4 >= count && near >= FEWEST_INTERVALS)
            return nearest_display_period(median_ns / refreshes);
    }
    return nearest_display_period(median_ns);
}

void cadence_flush(struct cadence *cadence, struct batch *batch)
{
    if (cadence->presented == 0)
        return;
    /* Said every time, so that real frames win over what a sampler gathers from commits. */
    batch_add_fact(batch, FACT_FRAME_SOURCE, cadence->source, 0);
    batch_add_fact(batch, FACT_FRAME_PERIOD, NULL, cadence->period_ns);
    struct range watched = cadence->watched;
    batch_add(batch, EVENT_FRAMES, watched.start_ns, range_length(watched))->frames.presented =
        cadence->presented;
    cadence->presented = 0;
}

static void check_frame(struct cadence *cadence, struct shown_frame frame, struct batch *batch)
{
    int64_t period_ns = cadence->period_ns;
    if (frame.interval.start_ns != cadence->watched.end_ns)
        cadence_flush(cadence, batch);
    if (cadence->presented++ == 0)
        cadence->watched.start_ns = frame.interval.start_ns;
    cadence->watched.end_ns = frame.interval.end_ns;

    int64_t length_ns = range_length(frame.interval);
    int64_t missed = (length_ns + period_ns / 2) / period_ns - 1;
    if (missed < 1)
        return;
    batch_add(batch, EVENT_MARKER, frame.interval.start_ns + period_ns, length_ns - period_ns)
        ->marker = (struct marker_event){.kind = MARKER_HITCH,
                                         .pid = frame.pid,
                                         .frames = missed < UINT32_MAX ? missed : UINT32_MAX,
                                         .lead_ns = period_ns,
                                         .gpu_ns = frame.gpu_ns};
}

static void check_held(struct cadence *cadence, struct batch *batch)
{
    cadence->period_ns = infer_period(cadence);
    for (size_t i = 0; i < cadence->held_count; i++)
        check_frame(cadence, cadence->held[i], batch);
    cadence->held_count = 0;
}

static bool is_warm(const struct cadence *cadence)
{
    struct range held = {cadence->held[0].interval.start_ns,
                         cadence->held[cadence->held_count - 1].interval.end_ns};
    return cadence->held_count == CADENCE_WARM_UP ||
           (cadence->held_count >= FEWEST_INTERVALS && range_length(held) >= LONGEST_WARM_UP_NS);
}

void cadence_add(struct cadence *cadence, struct shown_frame frame, struct batch *batch)
{
    if (cadence->frame_count == 0)
        batch_add_fact(batch, FACT_FRAME_SOURCE, cadence->source, 0);
    cadence->intervals[cadence->frame_count++ % CADENCE_MEMORY] = range_length(frame.interval);

    if (cadence->period_ns == 0) {
        cadence->held[cadence->held_count++] = frame;
        if (is_warm(cadence))
            check_held(cadence, batch);
        return;
    }
    if (!cadence->is_period_given && cadence->frame_count % FRAMES_PER_INFERENCE == 0)
        cadence->period_ns = infer_period(cadence);
    check_frame(cadence, frame, batch);
}

void cadence_finish(struct cadence *cadence, struct batch *batch)
{
    if (cadence->held_count > 0)
        check_held(cadence, batch);
    cadence_flush(cadence, batch);
}
