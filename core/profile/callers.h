/* The callers and callees of one symbol. */
#pragma once

#include "core/profile/branches.h"

struct relative {
    uint32_t symbol;
    uint64_t weight; /* of the stacks that have this call; each counts once, even if it recurs */
    const char *name;
};

/* Heaviest first. */
struct relative_list {
    struct relative *items;
    size_t count;
};

/* Valid while the profile is. */
struct relatives {
    uint64_t self;
    uint64_t total;
    struct relative_list callers;
    struct relative_list callees;
};

struct relatives relatives_build(const struct branches *branches, uint32_t symbol);
void relatives_release(struct relatives *relatives);
