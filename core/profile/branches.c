#include "core/profile/branches.h"

#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/tidy.h"

enum match {
    MATCH_UNKNOWN,
    MATCH_NO,
    MATCH_YES,
};

struct matcher matcher_make(const struct catalog *catalog, const char *search)
{
    return (struct matcher){catalog, search, xcalloc(catalog->symbols.count, 1)};
}

static bool matcher_finds(struct matcher *matcher, uint32_t symbol)
{
    if (symbol == SYMBOL_NONE || !*matcher->search)
        return false;
    if (matcher->matches[symbol] == MATCH_UNKNOWN) {
        const struct symbol *record = catalog_symbol(matcher->catalog, symbol);
        bool found = search_finds(matcher->search, record->name, record->image_name);
        matcher->matches[symbol] = found ? MATCH_YES : MATCH_NO;
    }
    return matcher->matches[symbol] == MATCH_YES;
}

void matcher_release(struct matcher *matcher)
{
    free(matcher->matches);
    *matcher = (struct matcher){0};
}

/* For each branch, whether the matcher finds it or one of its callers. The caller frees it. */
static bool *mark_matches(const struct branches *branches, struct matcher *matcher)
{
    bool *marks = xcalloc(branches->count, sizeof *marks);
    for (uint32_t i = 1; i < branches->count; i++) {
        const struct branch *branch = &branches->items[i];
        marks[i] = marks[branch->caller] || matcher_finds(matcher, branch->symbol);
    }
    return marks;
}

static void keep_matches(struct branches *branches, const char *search)
{
    struct matcher matcher = matcher_make(branches->catalog, search);
    bool *marks = mark_matches(branches, &matcher);
    for (uint32_t i = 0; i < branches->count; i++)
        if (!marks[i])
            branches->items[i].self = 0;
    free(marks);
    matcher_release(&matcher);
}

/* Sets `used` to 1 for the stacks of the profile and their callers, and returns how many. */
static size_t mark_used(const struct profile *profile, uint32_t *used)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->stack_total_count; i++)
        used[profile->stack_totals[i].stack] = 1;
    for (uint32_t id = profile->catalog->stacks.count - 1; id > STACK_ROOT; id--) {
        if (used[id]) {
            used[catalog_stack(profile->catalog, id)->caller] = 1;
            count++;
        }
    }
    used[STACK_ROOT] = 0;
    return count;
}

/* The branch itself or the nearest of its callers that has the symbol; else 0. */
static uint32_t find_above(const struct branches *branches, uint32_t branch, uint32_t symbol)
{
    while (branch && branches->items[branch].symbol != symbol)
        branch = branches->items[branch].caller;
    return branch;
}

/* Replaces each mark of mark_used() by the branch that takes the stack's weight. */
static void add_branches(struct branches *branches, const struct profile *profile,
                         bool collapse_recursion, uint32_t *branch_of)
{
    const struct catalog *catalog = profile->catalog;
    const struct filter *filter = &profile->filter;
    bool hides = filter->hide_kernel || filter->hide_user || filter->hide_system;
    for (uint32_t id = STACK_ROOT + 1; id < catalog->stacks.count; id++) {
        if (!branch_of[id])
            continue;
        const struct stack *stack = catalog_stack(catalog, id);
        uint32_t caller = branch_of[stack->caller];
        if (hides && !profile_shows(profile, catalog_symbol(catalog, stack->symbol))) {
            branch_of[id] = caller;
            continue;
        }
        bool may_repeat = collapse_recursion && stack->recursive;
        branch_of[id] = may_repeat ? find_above(branches, caller, stack->symbol) : 0;
        if (!branch_of[id]) {
            branch_of[id] = branches->count;
            branches->items[branches->count++] =
                (struct branch){.caller = caller, .symbol = stack->symbol};
        }
    }
}

struct branches branches_build(const struct profile *profile, struct branch_options options)
{
    uint32_t *branch_of = xcalloc(profile->catalog->stacks.count, sizeof *branch_of);
    size_t used = mark_used(profile, branch_of);
    struct branch *items = xreallocarray(NULL, used + 1, sizeof *items);
    struct branches branches = {profile->catalog, items, 1};
    items[0] = (struct branch){.symbol = SYMBOL_NONE};
    add_branches(&branches, profile, options.collapse_recursion, branch_of);
    for (size_t i = 0; i < profile->stack_total_count; i++)
        items[branch_of[profile->stack_totals[i].stack]].self +=
            profile->stack_totals[i].tally.weight;
    free(branch_of);

    if (options.search && *options.search)
        keep_matches(&branches, options.search);
    for (uint32_t i = branches.count - 1; i > 0; i--) {
        items[i].total += items[i].self;
        items[items[i].caller].total += items[i].total;
    }
    return branches;
}

void branches_release(struct branches *branches)
{
    free(branches->items);
    *branches = (struct branches){0};
}

uint32_t branches_find_symbol(const struct branches *branches, uint64_t symbol_key)
{
    uint32_t symbol = 0;
    uint32_t symbol_count = branches->catalog->symbols.count;
    while (symbol < symbol_count && catalog_symbol(branches->catalog, symbol)->key != symbol_key)
        symbol++;
    for (uint32_t i = 1; symbol < symbol_count && i < branches->count; i++)
        if (branches->items[i].symbol == symbol && branches->items[i].total)
            return symbol;
    return SYMBOL_NONE;
}

static struct route heaviest_route(const struct branches *branches, uint32_t symbol,
                                   bool whole_stack)
{
    /* A hash of each branch's symbols. Its lowest bit says that `symbol` is among them. */
    uint64_t *routes = xcalloc(branches->count, sizeof *routes);
    struct map weights = {0};
    struct route heaviest = {0};
    for (uint32_t i = 1; i < branches->count; i++) {
        const struct branch *branch = &branches->items[i];
        bool is_symbol = branch->symbol == symbol;
        bool has_symbol = is_symbol || (routes[branch->caller] & 1);
        routes[i] = hash_pair(routes[branch->caller], branch->symbol) << 1 | has_symbol;
        uint64_t weight = whole_stack ? has_symbol * branch->self : is_symbol * branch->total;
        if (!weight)
            continue;
        weight += map_get(&weights, routes[i]);
        map_put(&weights, routes[i], weight);
        if (weight > heaviest.weight)
            heaviest = (struct route){i, weight};
    }
    map_release(&weights);
    free(routes);
    return heaviest;
}

struct route branches_heaviest_call(const struct branches *branches, uint32_t symbol)
{
    return heaviest_route(branches, symbol, false);
}

struct route branches_heaviest_stack(const struct branches *branches, uint32_t symbol)
{
    return heaviest_route(branches, symbol, true);
}

uint64_t branches_matched_weight(const struct branches *branches, struct matcher *matcher)
{
    bool *marks = mark_matches(branches, matcher);
    uint64_t weight = 0;
    for (uint32_t i = 1; i < branches->count; i++)
        if (marks[i])
            weight += branches->items[i].self;
    free(marks);
    return weight;
}

uint32_t branches_best_match(const struct branches *branches, struct matcher *matcher)
{
    struct branch best = {.symbol = SYMBOL_NONE};
    for (uint32_t i = 1; i < branches->count; i++) {
        const struct branch *branch = &branches->items[i];
        if (branch->total > best.total && matcher_finds(matcher, branch->symbol))
            best = *branch;
    }
    return best.symbol;
}
