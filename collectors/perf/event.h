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
    bool sees_machine; /* it may be opened for a whole CPU */
};

int sampling_event_choose(struct sampling_event *chosen, const struct request *request,
                          struct error *error);

/* Returns a descriptor, or -1 with errno. `tid` is 0 for the calling thread, and -1 for all. */
int sampling_event_open(const struct perf_event_attr *attributes, int tid, int cpu);

/* Prints the events that can be sampled here. */
int sampling_event_list(const struct request *request, struct error *error);
