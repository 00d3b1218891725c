#include "collectors/frames/cadence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An app that draws few frames does not wait for all of CADENCE_WARM_UP. */
#define LONGEST_WARM_UP_NS (2 * NS_PER_S)

/* A rate is sustained if it fills half of this time. */
#define SUSTAINED_NS NS_PER_S

/* No display is faster, so an app at such a rate is catching up or shows a loading screen. */
#define SHORTEST_PERIOD_NS (4 * NS_PER_MS)

enum {
    FEWEST_INTERVALS = 8, /* from which a rate is inferred */
    MOST_INTERVALS = 512,
    FRAMES_PER_INFERENCE = 16,
};

void cadence_init(struct cadence *cadence, enum marker_source source, double fps)
{
    memset(cadence, 0, sizeof *cadence);
    cadence->source = source;
    cadence->is_period_given = fps > 0;
    if (fps > 0)
        cadence->period_ns = llround((double)NS_PER_S / fps);
}

const char *cadence_source_name(const struct cadence *cadence)
{
    return cadence->source == MARKED_BY_HUD ? "metal-hud" : "feed";
}

static const struct shown_frame *frame_at(const struct cadence *cadence, uint64_t number)
{
    return &cadence->frames[number % CADENCE_MEMORY];
}

static bool is_near(int64_t ns, int64_t wanted_ns, double tolerance)
{
    return fabs((double)(ns - wanted_ns)) <= (double)wanted_ns * tolerance;
}

int64_t display_period_near(int64_t ns)
{
    static const int rates[] = {24, 30, 40, 48, 50, 60, 75, 80, 90, 100, 120, 144, 165, 240};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (is_near(ns, NS_PER_S / rates[i], 0.02))
            return llround((double)NS_PER_S / rates[i]);
    return 0;
}

struct intervals {
    int64_t sorted[MOST_INTERVALS];
    size_t count;
    int64_t total_ns;
};

/* The fewest of the latest frames that fill the time, or all that there are. */
static void take_latest(const struct cadence *cadence, int64_t span_ns, struct intervals *latest)
{
    latest->count = 0;
    latest->total_ns = 0;
    while (latest->count < cadence->frame_count && latest->count < MOST_INTERVALS &&
           (latest->total_ns < span_ns || latest->count < FEWEST_INTERVALS)) {
        int64_t ns =
            range_length(frame_at(cadence, cadence->frame_count - 1 - latest->count)->interval);
        latest->sorted[latest->count++] = ns;
        latest->total_ns = time_clamp(latest->total_ns + ns);
    }
    qsort(latest->sorted, latest->count, sizeof *latest->sorted, time_compare);
}

/*
 * If a quarter of the intervals are a half or a third of the usual one, the display is faster and
 * the app misses most of its refreshes.
 */
static int64_t period_behind(const struct intervals *latest, int64_t usual_ns)
{
    int64_t period_ns = usual_ns;
    for (int refreshes = 2; refreshes <= 3; refreshes++) {
        size_t near = 0;
        for (size_t i = 0; i < latest->count; i++)
            near += is_near(latest->sorted[i], usual_ns / refreshes, 0.05);
        if (near * 4 >= latest->count && near >= FEWEST_INTERVALS)
            period_ns = usual_ns / refreshes;
    }
    return display_period_near(period_ns) ? display_period_near(period_ns) : period_ns;
}

/* By the median, since the shortest intervals are an app catching up. */
static int64_t guess_period(const struct cadence *cadence)
{
    struct intervals all;
    take_latest(cadence, TIME_LIMIT_NS, &all);
    return period_behind(&all, all.sorted[(all.count - 1) / 2]);
}

/* By the median in time, which a burst of short frames does not move. 0 if there is too little. */
static int64_t sustained_period(const struct cadence *cadence)
{
    struct intervals latest;
    take_latest(cadence, SUSTAINED_NS, &latest);
    if (latest.total_ns < SUSTAINED_NS)
        return 0;
    size_t middle = 0;
    for (int64_t ns = latest.sorted[0]; ns < latest.total_ns / 2;)
        ns += latest.sorted[++middle];
    /* In a stretch that is all at one rate, jitter puts that median above the plain one. */
    int64_t median_ns = latest.sorted[(latest.count - 1) / 2];
    return period_behind(&latest, is_near(median_ns, latest.sorted[middle], 0.2)
                                      ? median_ns
                                      : latest.sorted[middle]);
}

/* A marker that is empty takes back the one that began there. */
static void add_marker(const struct cadence *cadence, struct shown_frame frame,
                       enum marker_kind kind, struct batch *batch)
{
    int64_t length_ns = range_length(frame.interval), period_ns = cadence->period_ns;
    int64_t missed = time_later((length_ns + period_ns / 2) / period_ns - 1, 0);
    int64_t lead_ns = missed && kind == MARKER_HITCH ? period_ns : 0;
    batch_add(batch, EVENT_MARKER, frame.interval.start_ns + lead_ns,
              missed ? length_ns - lead_ns : 0)
        ->marker = (struct marker_event){.kind = kind,
                                         .source = cadence->source,
                                         .pid = frame.pid,
                                         .frames = missed < UINT32_MAX ? missed : UINT32_MAX,
                                         .lead_ns = lead_ns,
                                         .gpu_ns = frame.gpu_ns,
                                         .label = kind == MARKER_HANG ? hang_tier(length_ns) : NULL,
                                         .is_open = kind == MARKER_HANG};
}

static bool is_late(const struct shown_frame *frame, int64_t period_ns)
{
    return range_length(frame->interval) + period_ns / 2 >= 2 * period_ns;
}

void cadence_flush(struct cadence *cadence, struct batch *batch)
{
    if (cadence->presented == 0)
        return;
    /* Said every time, so that real frames win over what a sampler gathers from commits. */
    batch_add_fact(batch, FACT_FRAME_SOURCE, cadence_source_name(cadence), 0);
    batch_add_fact(batch, FACT_FRAME_PERIOD, NULL, cadence->period_ns);
    struct range watched = cadence->watched;
    batch_add(batch, EVENT_FRAMES, watched.start_ns, range_length(watched))->frames.presented =
        cadence->presented;
    cadence->presented = 0;
}

static void judge_new_frames(struct cadence *cadence, struct batch *batch)
{
    if (!cadence->period_ns)
        cadence->period_ns = guess_period(cadence);
    while (cadence->judged_count < cadence->frame_count) {
        const struct shown_frame *frame = frame_at(cadence, cadence->judged_count++);
        if (frame->interval.start_ns != cadence->watched.end_ns)
            cadence_flush(cadence, batch);
        if (cadence->presented++ == 0)
            cadence->watched.start_ns = frame->interval.start_ns;
        cadence->watched.end_ns = frame->interval.end_ns;
        batch_add(batch, EVENT_SHOWN, frame->interval.start_ns, range_length(frame->interval));
        if (is_late(frame, cadence->period_ns))
            add_marker(cadence, *frame, MARKER_HITCH, batch);
    }
}

static void seek_better_rate(struct cadence *cadence, struct batch *batch)
{
    int64_t before_ns = cadence->period_ns;
    int64_t period_ns = cadence->is_period_given ? 0 : sustained_period(cadence);
    bool is_better = period_ns < before_ns && !is_near(period_ns, before_ns, 0.03);
    if (period_ns < SHORTEST_PERIOD_NS || !(is_better || before_ns < SHORTEST_PERIOD_NS))
        return;
    cadence->period_ns = period_ns;
    batch_add_fact(batch, FACT_FRAME_PERIOD, NULL, period_ns);
    uint64_t count = cadence->frame_count;
    for (uint64_t i = count > CADENCE_MEMORY ? count - CADENCE_MEMORY : 0; i < count; i++)
        if (is_late(frame_at(cadence, i), period_ns) || is_late(frame_at(cadence, i), before_ns))
            add_marker(cadence, *frame_at(cadence, i), MARKER_HITCH, batch);
}

static bool is_warm(const struct cadence *cadence, int64_t now_ns)
{
    return cadence->period_ns || cadence->frame_count >= CADENCE_WARM_UP ||
           (cadence->frame_count >= FEWEST_INTERVALS &&
            now_ns - cadence->frames[0].interval.start_ns >= LONGEST_WARM_UP_NS);
}

void cadence_add(struct cadence *cadence, struct shown_frame frame, struct batch *batch)
{
    if (cadence->frame_count == 0)
        batch_add_fact(batch, FACT_FRAME_SOURCE, cadence_source_name(cadence), 0);
    cadence_withdraw_gap(cadence, batch);
    cadence->frames[cadence->frame_count++ % CADENCE_MEMORY] = frame;
    if (!is_warm(cadence, frame.interval.end_ns))
        return;
    judge_new_frames(cadence, batch);
    if (cadence->frame_count % FRAMES_PER_INFERENCE == 0)
        seek_better_rate(cadence, batch);
}

void cadence_finish(struct cadence *cadence, struct batch *batch)
{
    if (cadence->frame_count > 0) {
        judge_new_frames(cadence, batch);
        seek_better_rate(cadence, batch);
    }
    cadence_flush(cadence, batch);
}

/* A program that has shown a few frames and no more may simply be done with drawing. */
void cadence_note_gap(struct cadence *cadence, struct range gap, struct batch *batch)
{
    if (cadence->frame_count < FEWEST_INTERVALS || range_length(gap) < HANG_NS)
        return;
    cadence_finish(cadence, batch);
    struct shown_frame missing = {.interval = gap,
                                  .pid = frame_at(cadence, cadence->frame_count - 1)->pid};
    if (!is_late(&missing, cadence->period_ns))
        return;
    cadence->gap_start_ns = gap.start_ns;
    add_marker(cadence, missing, MARKER_HANG, batch);
}

void cadence_withdraw_gap(struct cadence *cadence, struct batch *batch)
{
    struct range nothing = {cadence->gap_start_ns, cadence->gap_start_ns};
    if (cadence->gap_start_ns)
        add_marker(cadence, (struct shown_frame){nothing, 0, PID_UNKNOWN}, MARKER_HITCH, batch);
    cadence->gap_start_ns = 0;
}
