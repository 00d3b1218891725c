/* What one CPU's records say about its counters: what a tick weighs, and where its event was. */
#pragma once

#include <stdbool.h>

#include "collectors/kperf/kdebug.h"

struct overflow {
    uint64_t total;   /* the counter's; 0 if unknown */
    uint64_t counted; /* since the overflow before; 0 if unknown */
    uint64_t user_pc; /* of the very instruction, if the hardware captured it; else 0 */
    bool counts_kernel;
    bool is_user_only;
};

/* Replaces a CPU's last overflow with the one in this record. */
void overflow_take(struct overflow *overflow, const struct kdebug_record *record);

/* How far a fixed counter moves in one period of the timer. Zeroed, it knows nothing. */
struct fixed_rate {
    uint64_t per_period; /* as last measured; 0 if it never was */
    uint64_t tid;        /* the rest is of the CPU's last tick */
    uint64_t total;
    int64_t time_ns;
};

/* Takes a timer's tick and its thread's total. Only two in a row of one thread measure the rate. */
void fixed_rate_take(struct fixed_rate *rate, uint64_t tid, uint64_t total, int64_t time_ns,
                     int64_t period_ns);
