/* The callers and callees of one symbol. */
#pragma once

#include "core/profile/branches.h"

struct call_edge {
    uint32_t symbol;
    uint64_t weight; /* of the stacks that have this call; each counts once, even if it recurs */
    const char *name;
};

/* Heaviest first. */
struct call_edges {
    struct call_edge *items;
    size_t count;
};

/* Valid while the profile is. */
struct callers {
    uint64_t self;
    uint64_t total;
    struct call_edges callers;
    struct call_edges callees;
};

struct callers callers_build(const struct branches *branches, uint32_t symbol);
void callers_release(struct callers *calls);
