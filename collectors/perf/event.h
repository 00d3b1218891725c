/* What triggers a sample, and how much of that this kernel lets this user have. */
#pragma once

#include <linux/perf_event.h>

#include "collectors/request.h"
#include "core/base/error.h"
#include "core/events/event.h"

#define SAMPLING_EVENT_MORE_RIGHTS \
    "run xctop with sudo, or `sudo sysctl kernel.perf_event_paranoid=0`"

struct sampling_event {
    struct perf_event_attr attributes; /* known to be accepted */
    unsigned rate_hz;
    enum unit unit;
    unsigned depth_limit; /* of a chain; 0 if unknown */
    bool sees_machine;    /* it may be opened for a whole CPU */
};

int sampling_event_choose(struct sampling_event *chosen, const struct request *request,
                          struct error *error);

/* For each switch of threads, with its stack if the rights of `ticks` allow. */
struct perf_event_attr sampling_event_switches(const struct sampling_event *ticks);

/*
 * For each wake-up on a CPU, with the offset of the woken tid in its data. False unless tracefs is
 * mounted and ours to read.
 */
bool sampling_event_wakeups(const struct sampling_event *ticks, struct perf_event_attr *attributes,
                            unsigned *woken_at);

/* Returns a descriptor, or -1 with errno. `tid` is 0 for the calling thread, and -1 for all. */
int sampling_event_open(const struct perf_event_attr *attributes, int tid, int cpu);

/* Prints the events that can be sampled here. */
int sampling_event_list(const struct request *request, struct error *error);
