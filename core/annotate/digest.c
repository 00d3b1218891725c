#include "core/annotate/digest.h"

#include <stdlib.h>
#include <string.h>

#include "core/annotate/hits.h"

static void find_stack(struct digest *digest, const struct branches *branches, uint32_t symbol)
{
    struct route route = branches_heaviest_stack(branches, symbol);
    size_t capacity = 0;
    bool has_passed = false;
    digest->stack_weight = route.weight;
    for (uint32_t i = route.branch; i; i = branches->items[i].caller) {
        has_passed |= branches->items[i].symbol == symbol;
        digest->place += !has_passed;
        digest->stack =
            xreserve(digest->stack, &capacity, digest->depth + 1, sizeof *digest->stack);
        digest->stack[digest->depth++] =
            catalog_symbol(branches->catalog, branches->items[i].symbol)->name;
    }
}

static int by_place(const void *first, const void *second)
{
    const struct hot_line *a = first, *b = second;
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

static int heaviest_first(const void *first, const void *second)
{
    const struct hot_line *a = first, *b = second;
    return a->self != b->self ? COMPARE(b->self, a->self) : by_place(a, b);
}

/* A line has a hit for each of its instructions. Returns how many lines are left. */
static size_t merge_lines(struct hot_line *lines, size_t count)
{
    size_t kept = 0;
    qsort(lines, count, sizeof *lines, by_place);
    for (size_t i = 0; i < count; i++) {
        if (kept && by_place(&lines[kept - 1], &lines[i]) == 0)
            lines[kept - 1].self += lines[i].self;
        else
            lines[kept++] = lines[i];
    }
    return kept;
}

static void find_lines(struct digest *digest, const struct profile *profile, uint32_t symbol)
{
    struct hits hits = hits_collect(profile, catalog_symbol(profile->catalog, symbol)->key);
    struct hot_line *lines = xcalloc(hits.count, sizeof *lines);
    size_t count = 0;
    for (size_t i = 0; i < hits.count; i++)
        if (hits.items[i].file && hits.items[i].line && hits.items[i].self)
            lines[count++] =
                (struct hot_line){hits.items[i].file, hits.items[i].line, hits.items[i].self};
    count = merge_lines(lines, count);
    qsort(lines, count, sizeof *lines, heaviest_first);
    digest->line_count = count < DIGEST_LINE_LIMIT ? count : DIGEST_LINE_LIMIT;
    memcpy(digest->lines, lines, digest->line_count * sizeof *lines);
    free(lines);
    hits_release(&hits);
}

struct digest digest_build(const struct profile *profile, const struct branches *branches,
                           uint32_t symbol)
{
    struct digest digest = {.calls = callers_build(branches, symbol)};
    find_stack(&digest, branches, symbol);
    find_lines(&digest, profile, symbol);
    return digest;
}

struct digest digest_build_alone(const struct profile *profile, uint32_t symbol)
{
    bool *symbols = xcalloc(profile->catalog->symbols.count, sizeof *symbols);
    symbols[symbol] = true;
    struct profile part = profile_part(profile, symbols);
    struct branches branches = branches_build(&part, (struct branch_options){0});
    struct digest digest = digest_build(&part, &branches, symbol);
    branches_release(&branches);
    free(part.stack_totals);
    free(symbols);
    return digest;
}

void digest_release(struct digest *digest)
{
    callers_release(&digest->calls);
    free(digest->stack);
    *digest = (struct digest){0};
}
