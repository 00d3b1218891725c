/* A call tree laid out as boxes on a grid, each as wide as its weight, the heaviest to the left. */
#pragma once

#include "core/profile/calltree.h"

struct flame_box {
    struct call_node *call;
    int column;
    int width; /* at least 1 */
};

/* Zeroed, it is empty. The boxes of each depth come from left to right. */
struct flame {
    struct flame_box *boxes;
    size_t count;
    size_t capacity;
};

struct flame_window {
    struct call_node *top;            /* takes the whole width */
    const struct call_node *selected; /* has a box however light it is; NULL, or under `top` */
    int columns;
    uint32_t last_depth;
};

/* Replaces the boxes. A call that is lighter than half a column gets none. */
void flame_lay_out(struct flame *flame, struct calltree *tree, struct flame_window window);

/* The call whose box is next to this one's at its depth, to the left (-1) or right (1); or NULL. */
struct call_node *flame_beside(const struct flame *flame, const struct call_node *call,
                               int direction);

void flame_release(struct flame *flame);
