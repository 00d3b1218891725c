/*
 * A profile as a tree of calls by symbol, from the outermost caller down or from the leaves up.
 * The children of a call are worked out when they are first asked for, so a tree costs little more
 * than the part of it that is shown. Stacks can be thousands deep: walk it with calltree_next().
 */
#pragma once

#include "core/profile/branches.h"

/* It never moves, and lasts as long as its tree. */
struct call_node {
    uint64_t key;             /* of the symbols from the root to here: the same in every tree */
    struct call_node *parent; /* NULL for the root, which stands for the whole profile */
    uint32_t symbol;          /* in the profile's catalog; SYMBOL_NONE for the root */
    uint32_t depth;           /* 0 for the root */
    uint64_t total;           /* self, and the totals of the children */
    uint64_t self;            /* of the stacks that go no further */
    uint64_t waiting;         /* the part of the total that was spent off the CPU */

    /* Set by calltree_children(). Heaviest first, then by name. */
    struct call_node *children;
    uint32_t child_count;
    uint32_t first_member;
};

struct calltree_options {
    bool inverted; /* the root's children are the leaves, and a call's children are its callers */
    struct branch_options branches;
};

struct calltree;

/* Valid while the profile is. */
struct calltree *calltree_new(const struct profile *profile, struct calltree_options options);
void calltree_free(struct calltree *tree);

struct call_node *calltree_root(struct calltree *tree);
const struct branches *calltree_branches(const struct calltree *tree);

static inline bool call_has_children(const struct call_node *call)
{
    return call->total > call->self;
}

/* Fills in call->children and call->child_count, and returns the first child or NULL. */
struct call_node *calltree_children(struct calltree *tree, struct call_node *call);

/* The next lighter child of the same parent, or NULL. */
struct call_node *call_next_sibling(const struct call_node *call);

/* Also true of `top` itself. */
bool call_is_under(const struct call_node *call, const struct call_node *top);

/*
 * The call after this one in a depth-first walk of all that lies under `top`; NULL at the end.
 * Without `descend`, the walk skips what lies under `call`.
 */
struct call_node *calltree_next(struct calltree *tree, const struct call_node *top,
                                struct call_node *call, bool descend);

/* Goes down by the heaviest child, at least once, until a call's self outweighs that child. */
struct call_node *calltree_heaviest_path(struct calltree *tree, struct call_node *call);

/* In a top-down tree, the call that a branch is part of. */
struct call_node *calltree_call_of(struct calltree *tree, uint32_t last_branch);

/* The heaviest call of a symbol, or NULL if it has none. */
struct call_node *calltree_locate(struct calltree *tree, uint32_t symbol);

/* The way to a call, which outlives its tree. Zeroed, it leads to the root. */
struct trail {
    uint64_t *symbol_keys;
    size_t count;
    size_t capacity;
};

void calltree_remember(const struct calltree *tree, const struct call_node *call,
                       struct trail *trail);

/* The call at the end of the trail, or the last on the way that this tree has. */
struct call_node *calltree_follow(struct calltree *tree, const struct trail *trail);

void trail_release(struct trail *trail);
