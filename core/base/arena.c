#include "core/base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

enum {
    SMALLEST_BLOCK = 1024,
    LARGEST_BLOCK = 32 * 1024,
};

struct arena_block {
    struct arena_block *older;
    char bytes[];
};

static void add_block(struct arena *arena, size_t wanted)
{
    size_t size = arena->bytes < LARGEST_BLOCK ? arena->bytes + SMALLEST_BLOCK : LARGEST_BLOCK;
    if (size < wanted)
        size = wanted;
    struct arena_block *block = xmalloc(sizeof *block + size);
    block->older = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = size;
    arena->bytes += size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->blocks || size > arena->room)
        add_block(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(arena_alloc(arena, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct arena){0};
}
