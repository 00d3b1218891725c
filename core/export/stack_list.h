/* The distinct stacks of a profile by name, in an order that depends on nothing but the names. */
#pragma once

#include "core/profile/profile.h"

struct listed_stack {
    const struct catalog_thread *thread; /* NULL unless the list is by thread */
    const struct symbol **symbols;       /* outermost first */
    size_t depth;
    uint64_t weight;
};

/* Valid while the profile's catalog is not added to. */
struct stack_list {
    struct listed_stack *stacks;
    size_t count;
    struct arena arena;
};

/* By thread, a thread's stacks lie side by side, and equal names in two images stay apart. */
struct stack_list stack_list_build(const struct profile *profile, bool by_thread);
void stack_list_release(struct stack_list *list);
