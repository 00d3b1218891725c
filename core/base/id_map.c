#include "core/base/id_map.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

void id_map_put(struct id_map *map, uint32_t id, uint32_t value)
{
    if (id >= map->count) {
        map->values = xreserve(map->values, &map->capacity, (size_t)id + 1, sizeof *map->values);
        memset(map->values + map->count, 0, (id - map->count) * sizeof *map->values);
        map->count = (size_t)id + 1;
    }
    map->values[id] = value;
}

size_t id_map_bytes(const struct id_map *map)
{
    return map->capacity * sizeof *map->values;
}

void id_map_release(struct id_map *map)
{
    free(map->values);
    *map = (struct id_map){0};
}
