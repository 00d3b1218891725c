/* What a binary, its debug information and its source files say about the code of a function. */
#pragma once

#include <stdint.h>

#include "core/base/alloc.h"
#include "core/base/arena.h"

enum {
    /* Around each line that has code, a listing holds this many more on either side. */
    LISTING_CONTEXT_LINES = 20,
};

/* A line of a function's source. */
struct source_place {
    const char *function; /* may be NULL */
    const char *file;
    uint32_t line;    /* 0 for code that the compiler made up */
    const char *home; /* the file that defines the function; may be NULL */
};

struct instruction {
    uint64_t offset; /* as in struct batch_frame */
    uint32_t size;
    uint32_t depth;
    const struct source_place
        *places;       /* the outermost function, then each that is inlined into the last */
    const char *text;  /* NULL if it could not be disassembled */
    const char *label; /* the function that begins here, or NULL */
};

struct source_line {
    uint32_t number;
    const char *text;
};

/* Parts of a source file. */
struct excerpt {
    const char *file;    /* as places name it */
    const char *problem; /* why it has no lines or may have wrong ones, and the fix; or NULL */
    struct source_line *lines; /* ascending */
    size_t line_count;
};

enum listing_part {
    LISTING_LINES,
    LISTING_ASSEMBLY,
    LISTING_PART_COUNT,
};

/* Zeroed, it is empty. All that it points to, but for its two arrays, lies in its arena. */
struct listing {
    uint64_t base; /* added to an offset, gives the address that the binary's own text uses */
    struct instruction *instructions; /* ascending */
    struct excerpt *excerpts;
    size_t instruction_count, excerpt_count;
    size_t instruction_capacity, excerpt_capacity;
    const char *problems[LISTING_PART_COUNT]; /* why a part is missing, and the fix; or NULL */
    struct arena arena;
};

/* These append a zeroed record, which is valid until the next of its kind. */
struct instruction *listing_add_instruction(struct listing *listing);
void listing_sort(struct listing *listing); /* puts them in order */
struct excerpt *listing_add_excerpt(struct listing *listing);

/* A copy that lives as long as the listing. NULL stays NULL. */
const char *listing_text(struct listing *listing, const char *text);

/* These return NULL for what the listing does not hold. */
const struct instruction *listing_instruction_at(const struct listing *listing, uint64_t offset);
const struct excerpt *listing_excerpt(const struct listing *listing, const char *file);
const char *listing_source(const struct listing *listing, const char *file, uint32_t line);

void listing_release(struct listing *listing);
