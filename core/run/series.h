/* Events in the order of their starts, whatever order they came in. A zeroed series is empty. */
#pragma once

#include <stddef.h>

#include "core/events/event.h"

struct series {
    struct event *events; /* shallow copies: what they point to is the caller's */
    size_t count;
    size_t capacity;
    int64_t longest_ns;
    bool has_forgotten;
    int64_t first_end_ns; /* the earliest end and the latest start of all that were ever added */
    int64_t last_start_ns;
};

struct event_list {
    const struct event *events;
    size_t count;
};

/* Returns the copy, which is valid until the series changes. */
struct event *series_add(struct series *series, const struct event *event);

/* `event` is one of the series' own. */
void series_remove(struct series *series, const struct event *event);

/* Notes that events from this one's start on are gone, and are only in the caller's totals. */
void series_note_summary(struct series *series, const struct event *event);

/* Does whichever of the two fits, and first forgets the oldest events if a budget asks for it. */
void series_add_within(struct series *series, const struct event *event, size_t budget_bytes);

/* Removes the events for which `forget` returns true. It is asked about the oldest first. */
void series_forget(struct series *series, bool (*forget)(void *context, const struct event *event),
                   void *context);

/* The events that start in a range. */
struct event_list series_starting(const struct series *series, struct range range);

/* All that meet a range, among a few that end before it. */
struct event_list series_near(const struct series *series, struct range range);

/* The events are all there from this time on; 0 until the first had to go. */
int64_t series_horizon(const struct series *series);

/* Whether only totals can answer for this range: it meets every event, and some are gone. */
bool series_needs_totals(const struct series *series, struct range range);

void series_release(struct series *series);
