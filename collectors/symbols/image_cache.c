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
    function_table_release(binary->functions);
    arena_release(&binary->text);
    free(binary);
}

const struct shared_cache *library_cache(struct library *library)
{
    if (!library->has_sought_cache)
        library->cache = shared_cache_read(shared_cache_mapping(library->request->xnu));
    library->has_sought_cache = true;
    return &library->cache;
}

/* dyld says at launch which cache a process has, and where. For others the machine is asked. */
static const struct cached_image *find_cached(struct library *library,
                                              const struct process *process, uint64_t address,
                                              uint64_t *offset)
{
    if (!process->cache_id && !process->has_our_cache)
        return NULL;
    const struct shared_cache *cache = library_cache(library);
    if (process->cache_id && strcmp(process->cache_id, cache->id) != 0)
        return NULL;
    uint64_t base = process->cache_id ? process->cache_base : (uintptr_t)cache->bytes.memory;
    return shared_cache_find(cache, address - base, offset);
}

bool library_has_cached(struct library *library, const struct process *process,
                        const struct mapping_event *mapping)
{
    uint64_t offset;
    return mapping->kind == MAPPING_MACH_O && process->cache_id &&
           find_cached(library, process, mapping->start, &offset) && offset == 0;
}

struct span library_locate(struct library *library, const struct process *process, uint64_t address)
{
    const struct region *region = space_find(&process->space, address);
    struct mapping *mapping = region ? region->mapping : NULL;
    /* A file that is surely there goes first: a simulator maps its own cache in place of ours. */
    if (!mapping || mapping->source.size == 0) {
        uint64_t offset;
        const struct cached_image *cached = find_cached(library, process, address, &offset);
        if (cached)
            return (struct span){bind_cached(library, cached), address - offset, cached->text_size,
                                 address - offset};
    }
    if (!mapping)
        return (struct span){0};
    struct binary *binary = map_get_pointer(&library->binaries, mapping->binary_key);
    if (!binary || mapping->is_slow)
        binary = bind_mapping(library, mapping, process->pid);
    if (!binary)
        return (struct span){0};
    uint64_t size = mapping->source.size > 0 ? region->end - region->start : binary->text_size;
    /* Without its file, an image runs to the next mapping: space_find() stops there. */
    return (struct span){.binary = binary,
                         .start = region->start,
                         .size = size > 0 ? size : LARGEST_GUESSED_SIZE,
                         .bias = mapping->bias,
                         .is_guess = size == 0 || mapping->is_slow};
}

static size_t binary_bytes(const struct binary *binary)
{
    return sizeof *binary + binary->text.bytes +
           (binary->functions ? function_table_bytes(binary->functions) : 0);
}

static bool holds_file(const struct binary *binary)
{
    return binary->functions && function_table_holds_file(binary->functions);
}

struct usage {
    size_t bytes;
    size_t files;
};

static struct usage usage_of(const struct library *library)
{
    struct usage usage = {library->binaries.capacity * sizeof(struct map_entry) +
                              library->cache.count * sizeof *library->cache.images,
                          0};
    for (size_t i = 0; i < library->binaries.capacity; i++) {
        const struct binary *binary = map_entry_pointer(&library->binaries.entries[i]);
        if (binary) {
            usage.bytes += binary_bytes(binary);
            usage.files += holds_file(binary);
        }
    }
    return usage;
}

size_t library_bytes(const struct library *library)
{
    return usage_of(library).bytes;
}

static void mark_mapped(struct library *library, const struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->processes.capacity; i++) {
        const struct process *process = map_entry_pointer(&tasks->processes.entries[i]);
        for (size_t k = 0; process && k < process->space.count; k++) {
            uint64_t key = process->space.regions[k].mapping->binary_key;
            struct binary *binary = map_get_pointer(&library->binaries, key);
            if (binary)
                binary->is_mapped = true;
        }
    }
}

/* The first to go come first: those that no process maps, and among equals the longest unused. */
static int compare_dispensable(const void *left, const void *right)
{
    const struct binary *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->is_mapped != b->is_mapped)
        return a->is_mapped - b->is_mapped;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

static void **list_dispensable(struct library *library, const struct tasks *tasks)
{
    void **list = xcalloc(library->binaries.count + 1, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < library->binaries.capacity; i++) {
        struct binary *binary = map_entry_pointer(&library->binaries.entries[i]);
        if (binary) {
            binary->is_mapped = false;
            list[count++] = binary;
        }
    }
    mark_mapped(library, tasks);
    qsort(list, count, sizeof *list, compare_dispensable);
    return list;
}

bool library_trim(struct library *library, const struct tasks *tasks, size_t budget)
{
    struct usage usage = usage_of(library);
    int64_t interval_ns = usage.bytes > budget ? WORKING_SET_NS : UNMAPPED_LIFE_NS / 2;
    if (usage.files <= OPEN_FILE_LIMIT && library->now_ns - library->trimmed_ns < interval_ns)
        return false;
    library->trimmed_ns = library->now_ns;

    /* Forgetting empties the cache of places, so make room for a good while at once. */
    size_t wanted_bytes = usage.bytes > budget ? budget / 4 * 3 : budget;
    size_t wanted_files = usage.files > OPEN_FILE_LIMIT ? OPEN_FILE_LIMIT / 4 * 3 : OPEN_FILE_LIMIT;
    size_t count = library->binaries.count;
    void **list = list_dispensable(library, tasks);
    for (size_t i = 0; i < count; i++) {
        struct binary *binary = list[i];
        int64_t unused_ns = library->now_ns - binary->used_ns;
        if ((!binary->is_mapped && unused_ns >= UNMAPPED_LIFE_NS) ||
            (usage.bytes > wanted_bytes && unused_ns >= WORKING_SET_NS) ||
            (usage.files > wanted_files && holds_file(binary))) {
            size_t bytes = binary_bytes(binary);
            usage.bytes -= bytes < usage.bytes ? bytes : usage.bytes;
            usage.files -= holds_file(binary);
            map_put(&library->binaries, binary->key, 0);
            free_binary(binary);
        }
    }
    free(list);
    return library->binaries.count < count;
}

void library_release(struct library *library)
{
    for (size_t i = 0; i < library->binaries.capacity; i++)
        if (library->binaries.entries[i].value)
            free_binary(map_entry_pointer(&library->binaries.entries[i]));
    map_release(&library->binaries);
    buffer_release(&library->notice);
    slow_files_release(&library->slow_files);
    shared_cache_release(&library->cache);
}
