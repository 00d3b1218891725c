#include "core/run/time_selection.h"

#define SHORTEST_RANGE_NS NS_PER_MS
#define SHORTEST_LIVE_SPAN_NS (100 * NS_PER_MS)
#define SHORTEST_TIMELINE_NS (60 * NS_PER_S)

static struct range recent_range(const struct lens *lens, const struct run *run)
{
    struct range recent = history_recent(run->history, RANGE_ALL.end_ns, lens->span_ns);
    if (range_length(recent) > 0)
        return recent;
    /* Nothing has been covered: the sampler is still starting, or there are only readings. */
    struct range extent = run_extent(run);
    return range_overlap(extent, (struct range){extent.end_ns - lens->span_ns, extent.end_ns});
}

struct range lens_range(const struct lens *lens, const struct run *run)
{
    if (lens->mode == LENS_PINNED)
        return lens->pinned;
    struct range range = lens->mode == LENS_WHOLE ? run_extent(run) : recent_range(lens, run);
    if (range.start_ns < lens->floor_ns)
        range.start_ns = lens->floor_ns;
    range.end_ns = range.start_ns + range_length(range);
    return range;
}

bool lens_is_whole_run(const struct lens *lens)
{
    return lens->mode == LENS_WHOLE && lens->floor_ns == 0;
}

struct profile *lens_profile(const struct lens *lens, const struct run *run)
{
    if (lens_is_whole_run(lens))
        return run_totals(run);
    return history_query(run->history, lens_range(lens, run));
}

/* A range of this length around `middle_ns`, pushed inside `bounds` as far as it fits. */
static struct range placed(int64_t middle_ns, int64_t length_ns, struct range bounds)
{
    int64_t start_ns = middle_ns - length_ns / 2;
    if (start_ns > bounds.end_ns - length_ns)
        start_ns = bounds.end_ns - length_ns;
    if (start_ns < bounds.start_ns)
        start_ns = bounds.start_ns;
    return (struct range){start_ns, start_ns + length_ns};
}

static int64_t middle_of(struct range range)
{
    return range.start_ns + range_length(range) / 2;
}

struct range lens_timeline(const struct lens *lens, const struct run *run)
{
    struct range extent = run_extent(run);
    struct range range = lens_range(lens, run);
    int64_t length_ns = 2 * range_length(range);
    if (length_ns > range_length(extent))
        length_ns = range_length(extent);
    if (length_ns < SHORTEST_TIMELINE_NS)
        length_ns = SHORTEST_TIMELINE_NS;
    if (lens->is_over && range_length(extent) <= 2 * length_ns)
        return extent;
    struct range latest = placed(extent.end_ns, length_ns, extent);
    return range.start_ns >= latest.start_ns ? latest : placed(middle_of(range), length_ns, extent);
}

void lens_pin(struct lens *lens, struct range range)
{
    lens->mode = LENS_PINNED;
    lens->pinned = range;
}

void lens_release(struct lens *lens)
{
    lens->mode = lens->is_over ? LENS_WHOLE : LENS_RECENT;
}

/* The next of 1, 2, 5, 10, 20... milliseconds above or below a length. */
static int64_t step_from(int64_t length_ns, int direction)
{
    int64_t below = SHORTEST_RANGE_NS;
    int64_t step = SHORTEST_RANGE_NS;
    for (int turn = 0; step < length_ns + (direction > 0); turn++) {
        below = step;
        step = turn % 3 == 1 ? step / 2 * 5 : step * 2;
    }
    return direction > 0 ? step : below;
}

/* What can be pinned: the part of the run whose single samples are still there. */
static struct range reachable(const struct run *run)
{
    struct range extent = run_extent(run);
    int64_t horizon_ns = history_horizon(run->history);
    return horizon_ns < extent.end_ns
               ? range_overlap(extent, (struct range){horizon_ns, extent.end_ns})
               : extent;
}

void lens_move(struct lens *lens, const struct run *run, int direction)
{
    struct range bounds = reachable(run);
    struct range range = lens_range(lens, run);
    if (range_length(range) == 0)
        return;
    if (lens->mode == LENS_WHOLE) {
        /* The whole run cannot move, so a part of it sets out from the end that it leaves. */
        int64_t length_ns = step_from(range_length(bounds) / 4, -1);
        lens_pin(lens, placed(direction > 0 ? bounds.start_ns : bounds.end_ns, length_ns, bounds));
        return;
    }
    int64_t step_ns = range_length(range) / 2 * direction;
    if (direction > 0 && !lens->is_over && range.end_ns + step_ns >= bounds.end_ns)
        lens_release(lens);
    else
        lens_pin(lens, placed(middle_of(range) + step_ns, range_length(range), bounds));
}

static void resize_live(struct lens *lens, const struct run *run, int direction)
{
    int64_t run_ns = range_length(run_extent(run));
    if (lens->mode == LENS_WHOLE) {
        if (direction > 0)
            return;
        lens->mode = LENS_RECENT;
        lens->span_ns = run_ns;
    }
    int64_t span_ns = step_from(lens->span_ns, direction);
    if (direction > 0 && span_ns > run_ns && span_ns > SHORTEST_TIMELINE_NS)
        lens->mode = LENS_WHOLE;
    else
        lens->span_ns = span_ns > SHORTEST_LIVE_SPAN_NS ? span_ns : SHORTEST_LIVE_SPAN_NS;
}

void lens_resize(struct lens *lens, const struct run *run, int direction)
{
    if (lens->mode != LENS_PINNED && !lens->is_over) {
        resize_live(lens, run, direction);
        return;
    }
    struct range range = lens_range(lens, run);
    int64_t length_ns = step_from(range_length(range), direction);
    if (length_ns >= range_length(run_extent(run)))
        lens->mode = LENS_WHOLE;
    else
        lens_pin(lens, placed(middle_of(range), length_ns, reachable(run)));
}

void lens_reset(struct lens *lens, const struct run *run)
{
    lens->floor_ns = run_extent(run).end_ns;
    if (lens->mode == LENS_PINNED)
        lens_release(lens);
}
