#include "core/run/series.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

/* The index of the first event that starts at this time or later. */
static size_t first_from(const struct series *series, int64_t time_ns)
{
    size_t low = 0;
    size_t high = series->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (series->events[middle].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* By an eighth, so that little of a budget lies unused. */
static size_t next_capacity(size_t count)
{
    return count + count / 8 + 4;
}

static void resize(struct series *series)
{
    series->capacity = next_capacity(series->count);
    series->events = xreallocarray(series->events, series->capacity, sizeof *series->events);
}

static void note_length(struct series *series, const struct event *event)
{
    if (event->duration_ns > series->longest_ns)
        series->longest_ns = event->duration_ns;
}

struct event *series_add(struct series *series, const struct event *event)
{
    if (series->count == series->capacity)
        resize(series);
    size_t at = first_from(series, event->time_ns + 1);
    memmove(series->events + at + 1, series->events + at, (series->count - at) * sizeof *event);
    series->events[at] = *event;
    series->count++;
    note_length(series, event);
    int64_t end_ns = event->time_ns + (event->duration_ns ? event->duration_ns : 1);
    if (series->first_end_ns == 0 || end_ns < series->first_end_ns)
        series->first_end_ns = end_ns;
    if (event->time_ns > series->last_start_ns)
        series->last_start_ns = event->time_ns;
    return &series->events[at];
}

void series_remove(struct series *series, const struct event *event)
{
    size_t at = (size_t)(event - series->events);
    memmove(series->events + at, event + 1, (--series->count - at) * sizeof *event);
}

void series_note_summary(struct series *series, const struct event *event)
{
    series->has_forgotten = true;
    series->first_end_ns = event->time_ns + 1;
}

static bool count_down(void *context, const struct event *event)
{
    (void)event;
    size_t *left = context;
    if (*left == 0)
        return false;
    --*left;
    return true;
}

void series_add_within(struct series *series, const struct event *event, size_t budget_bytes)
{
    if (event->is_summary) {
        series_note_summary(series, event);
        return;
    }
    size_t room = budget_bytes / sizeof *event;
    if (next_capacity(series->count) > room) {
        size_t kept = room * 3 / 4;
        size_t surplus = series->count > kept ? series->count - kept : 0;
        series_forget(series, count_down, &surplus);
    }
    series_add(series, event);
}

void series_forget(struct series *series, bool (*forget)(void *context, const struct event *event),
                   void *context)
{
    size_t kept = 0;
    series->longest_ns = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct event *event = &series->events[i];
        if (!forget(context, event)) {
            note_length(series, event);
            series->events[kept++] = *event;
        } else {
            series->has_forgotten = true;
        }
    }
    series->count = kept;
    resize(series);
}

struct event_list series_starting(const struct series *series, struct range range)
{
    if (series->count == 0 || range_length(range) == 0)
        return (struct event_list){0};
    size_t first = first_from(series, range.start_ns);
    return (struct event_list){series->events + first, first_from(series, range.end_ns) - first};
}

struct event_list series_near(const struct series *series, struct range range)
{
    range.start_ns -= series->longest_ns;
    return series_starting(series, range);
}

int64_t series_horizon(const struct series *series)
{
    if (!series->has_forgotten)
        return 0;
    return series->count ? series->events[0].time_ns : RANGE_ALL.end_ns;
}

bool series_needs_totals(const struct series *series, struct range range)
{
    return series->has_forgotten && range.start_ns < series->first_end_ns &&
           range.end_ns >= series->last_start_ns;
}

void series_release(struct series *series)
{
    free(series->events);
    *series = (struct series){0};
}
