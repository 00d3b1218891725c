/* Small allocations that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t room;
    size_t bytes; /* taken from the system so far */
};

/* Aligned to 8 bytes, and not cleared. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);

/* A copy of `length` bytes with a NUL after them. */
char *arena_text(struct arena *arena, const char *text, size_t length);

void arena_release(struct arena *arena);
