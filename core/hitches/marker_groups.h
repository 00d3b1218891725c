/* Markers that have something in common: signposts by their name, the others by their culprit. */
#pragma once

#include "core/base/map.h"
#include "core/run/markers.h"

struct marker_group {
    const char *name; /* the caller's; "" if there is none */
    bool is_signpost;
    uint64_t count, dropped;
    int64_t total_ns, worst_ns; /* of marker_stall_ns() */
    uint32_t worst_id;
};

struct marker_groups {
    struct marker_group *items;
    size_t count, capacity;
    struct map index_by_key; /* plus one, until they are sorted */
};

/* `name` outlives the groups, and may be NULL. */
void marker_groups_add(struct marker_groups *groups, const struct event *marker, const char *name);

/* Late frames and hangs first; within each kind, those with the most time. None may be added after.
 */
void marker_groups_sort(struct marker_groups *groups);

void marker_groups_release(struct marker_groups *groups);

/* The signposts that start in a range, sorted. Valid until the markers change. */
struct marker_groups marker_groups_of_signposts(const struct markers *markers, struct range range);
