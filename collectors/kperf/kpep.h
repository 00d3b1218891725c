/* The hardware events of this Mac's CPU, from the system's own database in /usr/share/kpep. */
#pragma once

#include "collectors/kperf/kdebug.h"
#include "collectors/os/os.h"
#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/events/event.h"

enum {
    COUNTER_LIMIT = 32,
    CLASS_CONFIGURABLE = 2, /* KPC_CLASS_CONFIGURABLE_MASK */
};

/* How to count one event on the configurable counters. */
struct counter_plan {
    uint64_t words[COUNTER_LIMIT]; /* one for each counter */
    size_t word_count;
    size_t slot; /* the counter that has the event */
    enum unit unit;
    enum fixed_counter fixed; /* that counts the same */
    uint64_t usual_per_s;     /* a guess at how many a busy core has, to start from */
};

/* `name` is a short name such as "cycles", or one from the database, in either case. */
int kpep_plan(const struct xnu *xnu, const char *name, struct counter_plan *plan,
              struct error *error);

/* Appends a line for each event that kpep_plan() accepts. */
int kpep_list(const struct xnu *xnu, struct buffer *out, struct error *error);
