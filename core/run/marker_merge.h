/* Tells when two markers are reports of one event, and what the one marker then says. */
#pragma once

#include "core/events/event.h"

/* Two frame sources may date one late frame this far apart. */
#define MARKER_SLACK_NS (100 * NS_PER_MS)

enum kinship {
    KIN_NONE,
    KIN_NEARBY,  /* another source's hitch at about that time, which none of this one has claimed */
    KIN_SAME,    /* another source's report of the same time */
    KIN_REVISED, /* an earlier report of the same source, which the new one replaces */
};

enum kinship marker_kinship(const struct event *held, const struct event *fresh);

/* The better report of two sources, with what only the other knew. It borrows its texts. */
struct event marker_merge(const struct event *held, const struct event *fresh);
