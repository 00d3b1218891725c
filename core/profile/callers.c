#include "core/profile/callers.h"

#include <stdlib.h>
#include <string.h>

static int heaviest_first(const void *first, const void *second)
{
    const struct call_edge *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

/* Frees `weights`, which is by symbol. */
static struct call_edges list_from(const struct catalog *catalog, uint64_t *weights)
{
    struct call_edges list = {0};
    size_t capacity = 0;
    for (uint32_t symbol = 0; symbol < catalog->symbols.count; symbol++) {
        if (!weights[symbol])
            continue;
        list.items = xreserve(list.items, &capacity, list.count + 1, sizeof *list.items);
        list.items[list.count++] =
            (struct call_edge){symbol, weights[symbol], catalog_symbol(catalog, symbol)->name};
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, heaviest_first);
    free(weights);
    return list;
}

/* Links each branch to those of the symbol above it, so that a search skips all other frames. */
struct visit {
    uint32_t outer; /* the nearest branch of the symbol above this branch, or 0 */
    uint32_t entry; /* the branch that `outer` called on the way here */
};

static bool was_called_by(const struct branches *branches, const struct visit *visits,
                          uint32_t branch, uint32_t caller_symbol)
{
    while ((branch = visits[branch].outer))
        if (branches->items[branches->items[branch].caller].symbol == caller_symbol)
            return true;
    return false;
}

static bool has_called(const struct branches *branches, const struct visit *visits, uint32_t branch,
                       uint32_t callee_symbol)
{
    for (; visits[branch].outer; branch = visits[branch].outer)
        if (branches->items[visits[branch].entry].symbol == callee_symbol)
            return true;
    return false;
}

struct callers callers_build(const struct branches *branches, uint32_t symbol)
{
    const struct catalog *catalog = branches->catalog;
    struct callers calls = {0};
    uint64_t *callers = xcalloc(catalog->symbols.count, sizeof *callers);
    uint64_t *callees = xcalloc(catalog->symbols.count, sizeof *callees);
    struct visit *visits = xcalloc(branches->count, sizeof *visits);
    for (uint32_t i = 1; i < branches->count && symbol != SYMBOL_NONE; i++) {
        const struct branch *branch = &branches->items[i];
        uint32_t caller_symbol = branches->items[branch->caller].symbol;
        bool is_callee = caller_symbol == symbol;
        visits[i] = is_callee ? (struct visit){branch->caller, i} : visits[branch->caller];
        if (is_callee && !has_called(branches, visits, branch->caller, branch->symbol))
            callees[branch->symbol] += branch->total;
        if (branch->symbol != symbol)
            continue;
        calls.self += branch->self;
        if (!visits[i].outer)
            calls.total += branch->total;
        if (branch->caller && !was_called_by(branches, visits, i, caller_symbol))
            callers[caller_symbol] += branch->total;
    }
    free(visits);
    calls.callers = list_from(catalog, callers);
    calls.callees = list_from(catalog, callees);
    return calls;
}

void callers_release(struct callers *calls)
{
    free(calls->callers.items);
    free(calls->callees.items);
    *calls = (struct callers){0};
}
