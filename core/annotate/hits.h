/* Where in one function the samples of a profile fell. */
#pragma once

#include "core/profile/profile.h"

/* A sample counts once, at the function's innermost frame, so the totals of all hits add up. */
struct hit {
    uint64_t offset;  /* in the hits' image, or OFFSET_UNKNOWN */
    const char *file; /* NULL unless the source of the samples gave a line */
    uint32_t line;
    uint64_t self;
    uint64_t total; /* with what is called from here */
};

/* Its strings belong to the profile's catalog. */
struct hits {
    struct symbol symbol; /* its name is NULL if the catalog has no such symbol */
    /* Of the builds that share the symbol, the heaviest. The others' hits have no place. */
    struct image image;
    bool is_rust;
    struct hit *items; /* heaviest first */
    size_t count;
    uint64_t self, total;
};

struct hits hits_collect(const struct profile *profile, uint64_t symbol_key);
void hits_release(struct hits *hits);
