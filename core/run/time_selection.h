/* Which part of a run is looked at: the latest, a fixed range of the past, or all of it. */
#pragma once

#include "core/run/run.h"

enum lens_mode {
    LENS_RECENT, /* the last `span_ns` that were covered */
    LENS_WHOLE,
    LENS_PINNED, /* `pinned` */
};

struct lens {
    enum lens_mode mode;
    int64_t span_ns;
    struct range pinned;
    int64_t floor_ns; /* since a reset, nothing earlier counts unless it is pinned */
    bool is_over;     /* the run will not grow, so there is no present to follow */
};

struct range lens_range(const struct lens *lens, const struct run *run);

/* True if the range is all of the run, so that totals stand in for single samples. */
bool lens_is_whole_run(const struct lens *lens);

/* The caller frees it. */
struct profile *lens_profile(const struct lens *lens, const struct run *run);

/* A time axis that holds the range, with enough around it to see where it lies. */
struct range lens_timeline(const struct lens *lens, const struct run *run);

void lens_pin(struct lens *lens, struct range range);

/* Back to the present; or, once the run is over, to all of it. */
void lens_release(struct lens *lens);

/* `direction` is -1 or 1. Moves by half the range's length; past the present it is released. */
void lens_move(struct lens *lens, const struct run *run, int direction);

/* -1 narrows and 1 widens, in steps of 1, 2, 5, 10, as far as the whole run. */
void lens_resize(struct lens *lens, const struct run *run, int direction);

/* Starts counting afresh from the latest that is known. */
void lens_reset(struct lens *lens, const struct run *run);
