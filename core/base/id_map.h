/* From dense ids to 32-bit values, as an array that grows. Zeroed, it is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_map {
    uint32_t *values;
    size_t count, capacity; /* setting `count` to 0 empties it, and keeps the memory */
};

/* Returns 0 for an id that is absent. */
static inline uint32_t id_map_get(const struct id_map *map, uint32_t id)
{
    return id < map->count ? map->values[id] : 0;
}

void id_map_put(struct id_map *map, uint32_t id, uint32_t value);

size_t id_map_bytes(const struct id_map *map);
void id_map_release(struct id_map *map);
