/* Chooses a counter's period, since nobody knows beforehand how often its event happens. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Overflows on the core that had the most of each. */
struct overflow_load {
    uint64_t watched;
    uint64_t all; /* a counter interrupts every process, watched or not */
};

struct pace {
    unsigned rate_hz;
    bool is_filtered;  /* the kernel takes no stacks of other processes */
    uint64_t shortest; /* the first period, or a longer one that the watched processes needed */
};

/* The period to go on with, after `period` has caused this load in so many seconds. */
uint64_t pace_next_period(struct pace *pace, uint64_t period, struct overflow_load load,
                          double seconds);
