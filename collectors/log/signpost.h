/* One line of `log stream --signpost --style ndjson`. */
#pragma once

#include <jansson.h>

#include "collectors/kperf/kdebug.h"
#include "core/events/batch.h"

/* The log's clock is mach_continuous_time(), which unlike ours goes on while the Mac sleeps. */
struct log_clock {
    struct timebase timebase;
    int64_t slept_ns;
};

static inline int64_t log_clock_ns(struct log_clock clock, uint64_t ticks)
{
    return time_clamp(timebase_ns(clock.timebase, ticks) - clock.slept_ns);
}

enum signpost_type {
    SIGNPOST_EVENT,
    SIGNPOST_BEGIN,
    SIGNPOST_END,
};

/* Its strings are never NULL, and belong to the JSON that it was read from. */
struct signpost {
    enum signpost_type type;
    bool is_thread_scoped;
    uint64_t id;
    const char *name, *subsystem, *category, *message;
    int32_t pid;
    uint64_t tid;
    int64_t time_ns;
    struct log_clock clock;
};

/* `object` is `line`, parsed. False if it is another kind of entry, or lacks a part. */
bool signpost_read(const json_t *object, const char *line, struct log_clock clock,
                   struct signpost *signpost);

/* The text after ` key=` in the message, or NULL. */
const char *signpost_value(const struct signpost *signpost, const char *key);

/* That as a decimal or hex number; 0 if it is missing. */
uint64_t signpost_number(const struct signpost *signpost, const char *key);

/*
 * The system logs an interval as one line that carries its own times. Empty if this is no such
 * line, or only the first half of one that was split.
 */
struct range signpost_interval(const struct signpost *signpost);
