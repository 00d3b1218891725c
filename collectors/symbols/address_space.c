#include "collectors/symbols/address_space.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

enum {
    REGION_LIMIT = 1 << 14, /* a space ignores any more */
};

static size_t text_size(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static struct mapping *mapping_new(const struct mapping_event *source)
{
    size_t path_size = text_size(source->path), id_size = text_size(source->id);
    struct mapping *mapping = xcalloc(1, sizeof *mapping + path_size + id_size);
    mapping->source = *source;
    mapping->references = 1;
    if (source->path)
        mapping->source.path = memcpy(mapping->text, source->path, path_size);
    if (source->id)
        mapping->source.id = memcpy(mapping->text + path_size, source->id, id_size);
    return mapping;
}

static void mapping_release(struct mapping *mapping)
{
    if (--mapping->references == 0)
        free(mapping);
}

static uint64_t end_of(const struct mapping_event *source)
{
    uint64_t size = source->size ? source->size : 1;
    return size < UINT64_MAX - source->start ? source->start + size : UINT64_MAX;
}

/* The index of the first region that ends after the address. */
static size_t first_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_region(struct address_space *space, size_t at, struct region region)
{
    space->regions = xreserve(space->regions, &space->capacity, space->count + 1, sizeof region);
    memmove(space->regions + at + 1, space->regions + at, (space->count++ - at) * sizeof region);
    space->regions[at] = region;
}

static void remove_region(struct address_space *space, size_t at)
{
    struct region *region = &space->regions[at];
    mapping_release(region->mapping);
    memmove(region, region + 1, (--space->count - at) * sizeof *region);
}

/* Clears the range, and returns the index at which a region for it belongs. */
static size_t carve(struct address_space *space, uint64_t start, uint64_t end)
{
    size_t at = first_after(space, start);
    if (at < space->count && space->regions[at].start < start) {
        struct region head = space->regions[at];
        head.end = space->regions[at].start = start;
        head.mapping->references++;
        insert_region(space, at++, head);
    }
    while (at < space->count && space->regions[at].end <= end)
        remove_region(space, at);
    if (at < space->count && space->regions[at].start < end)
        space->regions[at].start = end;
    return at;
}

/* A scan repeats mappings that events have reported, and an event may have had more detail. */
static bool is_known(const struct address_space *space, const struct mapping_event *source)
{
    const struct region *region = address_space_find(space, source->start);
    const struct mapping *old = region ? region->mapping : NULL;
    return old && !source->id && source->inode && old->source.inode == source->inode &&
           old->source.start == source->start &&
           (old->source.size == 0 ||
            (old->source.size == source->size && old->source.file_offset == source->file_offset));
}

bool address_space_map(struct address_space *space, const struct mapping_event *source)
{
    uint64_t end = end_of(source);
    if (end == source->start || space->count >= REGION_LIMIT || is_known(space, source))
        return false;
    size_t at = carve(space, source->start, end);
    insert_region(space, at, (struct region){source->start, end, mapping_new(source)});
    return true;
}

void address_space_unmap(struct address_space *space, uint64_t start)
{
    size_t at = first_after(space, start);
    if (at < space->count && space->regions[at].start == start)
        remove_region(space, at);
}

bool address_space_is_vacant(const struct address_space *space, const struct mapping_event *source)
{
    size_t at = first_after(space, source->start);
    return at == space->count || space->regions[at].start >= end_of(source);
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t at = first_after(space, address);
    if (at < space->count && space->regions[at].start <= address)
        return &space->regions[at];
    if (at > 0 && space->regions[at - 1].mapping->source.size == 0)
        return &space->regions[at - 1];
    return NULL;
}

struct address_space address_space_copy(const struct address_space *space)
{
    struct address_space copy = {0};
    for (size_t i = 0; i < space->count; i++) {
        space->regions[i].mapping->references++;
        insert_region(&copy, i, space->regions[i]);
    }
    return copy;
}

size_t address_space_bytes(const struct address_space *space)
{
    size_t bytes = space->capacity * sizeof *space->regions;
    for (size_t i = 0; i < space->count; i++) {
        const struct mapping *mapping = space->regions[i].mapping;
        bytes +=
            (sizeof *mapping + text_size(mapping->source.path) + text_size(mapping->source.id)) /
            mapping->references;
    }
    return bytes;
}

void address_space_release(struct address_space *space)
{
    while (space->count > 0)
        remove_region(space, space->count - 1);
    free(space->regions);
    *space = (struct address_space){0};
}
