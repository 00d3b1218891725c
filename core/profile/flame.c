#include "core/profile/flame.h"

#include <stdlib.h>

/* What the layout keeps for each depth. */
struct level {
    uint64_t weight_before;          /* to the left of the next call */
    const struct call_node *on_path; /* the one that leads to the selection */
};

static void add_box(struct flame *flame, struct flame_box box)
{
    flame->boxes = xreserve(flame->boxes, &flame->capacity, flame->count + 1, sizeof box);
    flame->boxes[flame->count++] = box;
}

void flame_lay_out(struct flame *flame, struct calltree *tree, struct flame_window window)
{
    flame->count = 0;
    if (!window.top->total || window.columns < 1 || window.top->depth > window.last_depth)
        return;
    struct level *levels = xcalloc((size_t)window.last_depth + 2, sizeof *levels);
    for (const struct call_node *call = window.selected; call; call = call->parent)
        if (call->depth <= window.last_depth)
            levels[call->depth].on_path = call;

    double scale = window.columns / (double)window.top->total;
    for (struct call_node *call = window.top; call;) {
        struct level *level = &levels[call->depth];
        uint64_t start = level->weight_before;
        level->weight_before += call->total;
        int left = (int)((double)start * scale + 0.5);
        int right = (int)((double)level->weight_before * scale + 0.5);
        bool has_room = right > left && (double)call->total * scale >= 0.5;
        if (has_room)
            add_box(flame, (struct flame_box){call, left, right - left});
        else if (call == level->on_path)
            add_box(flame, (struct flame_box){call, left - (left == window.columns), 1});
        level[1].weight_before = start;
        bool descend = (has_room || call == level->on_path) && call->depth < window.last_depth;
        call = calltree_next(tree, window.top, call, descend);
    }
    free(levels);
}

struct call_node *flame_beside(const struct flame *flame, const struct call_node *call,
                               int direction)
{
    struct call_node *before = NULL;
    bool has_passed = false;
    for (size_t i = 0; i < flame->count; i++) {
        struct call_node *other = flame->boxes[i].call;
        if (other->depth != call->depth)
            continue;
        if (has_passed)
            return other;
        if (other == call && direction < 0)
            return before;
        has_passed = other == call;
        before = other;
    }
    return NULL;
}

void flame_release(struct flame *flame)
{
    free(flame->boxes);
    *flame = (struct flame){0};
}
