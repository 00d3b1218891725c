#include "core/hitches/marker_groups.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"

void marker_groups_add(struct marker_groups *groups, const struct event *marker, const char *name)
{
    struct marker_group fresh = {.name = name ? name : "",
                                 .is_signpost = marker->marker.kind == MARKER_SIGNPOST,
                                 .worst_ns = -1};
    uint64_t key = hash_pair(hash_text(fresh.name), fresh.is_signpost);
    groups->items = xreserve(groups->items, &groups->capacity, groups->count + 1, sizeof fresh);
    if (!map_get(&groups->index_by_key, key)) {
        groups->items[groups->count++] = fresh;
        map_put(&groups->index_by_key, key, groups->count);
    }
    struct marker_group *group = &groups->items[map_get(&groups->index_by_key, key) - 1];
    int64_t ns = marker_stall_ns(marker);
    group->count++;
    group->dropped += marker->marker.frames;
    group->total_ns = time_clamp(group->total_ns + time_clamp(ns));
    if (ns > group->worst_ns) {
        group->worst_ns = ns;
        group->worst_id = marker->marker.id;
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct marker_group *a = left, *b = right;
    if (a->is_signpost != b->is_signpost)
        return a->is_signpost ? 1 : -1;
    return a->total_ns != b->total_ns ? time_compare(&b->total_ns, &a->total_ns)
                                      : strcmp(a->name, b->name);
}

void marker_groups_sort(struct marker_groups *groups)
{
    if (groups->count)
        qsort(groups->items, groups->count, sizeof *groups->items, compare_groups);
}

void marker_groups_release(struct marker_groups *groups)
{
    free(groups->items);
    map_release(&groups->index_by_key);
    *groups = (struct marker_groups){0};
}

struct marker_groups marker_groups_of_signposts(const struct markers *markers, struct range range)
{
    struct marker_groups groups = {0};
    struct marker_list list = markers_in(markers, range);
    for (size_t i = 0; i < list.count; i++)
        if (list.events[i].marker.kind == MARKER_SIGNPOST)
            marker_groups_add(&groups, &list.events[i], list.events[i].marker.label);
    marker_groups_sort(&groups);
    return groups;
}
