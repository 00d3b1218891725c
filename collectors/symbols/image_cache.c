#include "collectors/symbols/image_cache.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/symbols/binding.h"

enum {
    OPEN_FILE_LIMIT = 64, /* macOS allows a process 256 by default */
};

/* dyld's events give no size. This is as far as an arm64 call reaches, so few images have more. */
#define LARGEST_GUESSED_SIZE (UINT64_C(128) << 20)

/* What was used this lately stays even past the budget, or it would be read again and again. */
#define WORKING_SET_NS (10 * NS_PER_S)

/* What no process maps waits this long for the next one, as a compiler does in a build. */
#define UNMAPPED_LIFE_NS (120 * NS_PER_S)

static void free_binary(struct binary *binary)
{
    symtab_release(binary->symtab);
    arena_release(&binary->text);
    free(binary);
}

const struct shared_cache *image_cache_shared_cache(struct image_cache *images)
{
    if (!images->has_read_cache)
        images->cache = shared_cache_read(shared_cache_mapping(images->request->xnu));
    images->has_read_cache = true;
    return &images->cache;
}

/* dyld says at launch which cache a process has, and where. For others the machine is asked. */
static const struct cached_image *find_cached(struct image_cache *images,
                                              const struct process *process, uint64_t address,
                                              uint64_t *offset)
{
    if (!process->cache_id && !process->has_our_cache)
        return NULL;
    const struct shared_cache *cache = image_cache_shared_cache(images);
    if (process->cache_id && strcmp(process->cache_id, cache->id) != 0)
        return NULL;
    uint64_t base = process->cache_id ? process->cache_base : (uintptr_t)cache->bytes.memory;
    return shared_cache_find(cache, address - base, offset);
}

bool image_cache_has_cached(struct image_cache *images, const struct process *process,
                            const struct mapping_event *mapping)
{
    uint64_t offset;
    return mapping->kind == MAPPING_MACH_O && process->cache_id &&
           find_cached(images, process, mapping->start, &offset) && offset == 0;
}

struct image_range image_cache_locate(struct image_cache *images, const struct process *process,
                                      uint64_t address)
{
    const struct region *region = address_space_find(&process->space, address);
    struct mapping *mapping = region ? region->mapping : NULL;
    /* A file that is surely there goes first: a simulator maps its own cache in place of ours. */
    if (!mapping || mapping->source.size == 0) {
        uint64_t offset;
        const struct cached_image *cached = find_cached(images, process, address, &offset);
        if (cached)
            return (struct image_range){.binary = load_cached(images, cached),
                                        .start = address - offset,
                                        .size = cached->text_size,
                                        .bias = address - offset};
    }
    if (!mapping)
        return (struct image_range){0};
    struct binary *binary = map_get_pointer(&images->binaries, mapping->binary_key);
    if (!binary || mapping->is_slow)
        binary = load_mapping(images, mapping, process->pid);
    if (!binary)
        return (struct image_range){0};
    uint64_t size = mapping->source.size > 0 ? region->end - region->start : binary->text_size;
    /* Without its file, an image runs to the next mapping: address_space_find() stops there. */
    return (struct image_range){.binary = binary,
                                .start = region->start,
                                .size = size > 0 ? size : LARGEST_GUESSED_SIZE,
                                .bias = mapping->bias,
                                .is_guess = size == 0 || mapping->is_slow};
}

static size_t binary_bytes(const struct binary *binary)
{
    return sizeof *binary + binary->text.bytes +
           (binary->symtab ? symtab_bytes(binary->symtab) : 0);
}

static bool holds_file(const struct binary *binary)
{
    return binary->symtab && symtab_holds_file(binary->symtab);
}

struct cache_usage {
    size_t bytes;
    size_t files;
};

static struct cache_usage usage_of(const struct image_cache *images)
{
    struct cache_usage usage = {images->binaries.capacity * sizeof(struct map_entry) +
                                    images->cache.count * sizeof *images->cache.images,
                                0};
    for (size_t i = 0; i < images->binaries.capacity; i++) {
        const struct binary *binary = map_entry_pointer(&images->binaries.entries[i]);
        if (binary) {
            usage.bytes += binary_bytes(binary);
            usage.files += holds_file(binary);
        }
    }
    return usage;
}

size_t image_cache_bytes(const struct image_cache *images)
{
    return usage_of(images).bytes;
}

static void mark_mapped(struct image_cache *images, const struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->processes.capacity; i++) {
        const struct process *process = map_entry_pointer(&tasks->processes.entries[i]);
        for (size_t k = 0; process && k < process->space.count; k++) {
            uint64_t key = process->space.regions[k].mapping->binary_key;
            struct binary *binary = map_get_pointer(&images->binaries, key);
            if (binary)
                binary->is_mapped = true;
        }
    }
}

/* The first to go come first: those that no process maps, and among equals the longest unused. */
static int compare_for_eviction(const void *left, const void *right)
{
    const struct binary *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->is_mapped != b->is_mapped)
        return a->is_mapped - b->is_mapped;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

static void **list_for_eviction(struct image_cache *images, const struct tasks *tasks)
{
    void **list = xcalloc(images->binaries.count + 1, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < images->binaries.capacity; i++) {
        struct binary *binary = map_entry_pointer(&images->binaries.entries[i]);
        if (binary) {
            binary->is_mapped = false;
            list[count++] = binary;
        }
    }
    mark_mapped(images, tasks);
    qsort(list, count, sizeof *list, compare_for_eviction);
    return list;
}

bool image_cache_trim(struct image_cache *images, const struct tasks *tasks, size_t budget)
{
    struct cache_usage usage = usage_of(images);
    int64_t interval_ns = usage.bytes > budget ? WORKING_SET_NS : UNMAPPED_LIFE_NS / 2;
    if (usage.files <= OPEN_FILE_LIMIT && images->now_ns - images->trimmed_ns < interval_ns)
        return false;
    images->trimmed_ns = images->now_ns;

    /* Forgetting empties the cache of places, so make room for a good while at once. */
    size_t wanted_bytes = usage.bytes > budget ? budget / 4 * 3 : budget;
    size_t wanted_files = usage.files > OPEN_FILE_LIMIT ? OPEN_FILE_LIMIT / 4 * 3 : OPEN_FILE_LIMIT;
    size_t count = images->binaries.count;
    void **list = list_for_eviction(images, tasks);
    for (size_t i = 0; i < count; i++) {
        struct binary *binary = list[i];
        int64_t unused_ns = images->now_ns - binary->used_ns;
        if ((!binary->is_mapped && unused_ns >= UNMAPPED_LIFE_NS) ||
            (usage.bytes > wanted_bytes && unused_ns >= WORKING_SET_NS) ||
            (usage.files > wanted_files && holds_file(binary))) {
            size_t bytes = binary_bytes(binary);
            usage.bytes -= bytes < usage.bytes ? bytes : usage.bytes;
            usage.files -= holds_file(binary);
            map_put(&images->binaries, binary->key, 0);
            free_binary(binary);
        }
    }
    free(list);
    return images->binaries.count < count;
}

void image_cache_release(struct image_cache *images)
{
    for (size_t i = 0; i < images->binaries.capacity; i++)
        if (images->binaries.entries[i].value)
            free_binary(map_entry_pointer(&images->binaries.entries[i]));
    map_release(&images->binaries);
    buffer_release(&images->notice);
    slow_files_release(&images->slow_files);
    shared_cache_release(&images->cache);
}
