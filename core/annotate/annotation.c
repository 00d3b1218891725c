#include "core/annotate/annotation.h"

#include <stdlib.h>

#include "core/annotate/annotation_parts.h"
#include "core/base/hash.h"

struct origin origin_of(const struct hits *hits, const struct instruction *instruction)
{
    if (!instruction || instruction->depth == 0)
        return (struct origin){0};
    /* xctrace names the inlined function, and other sources its host. */
    for (size_t i = 0; i < instruction->depth; i++) {
        const struct source_place *place = &instruction->places[i];
        if (place->function && strcmp(place->function, hits->symbol.name) == 0)
            return (struct origin){*place, place + 1, instruction->depth - i - 1, true};
    }
    return (struct origin){.own = instruction->places[0],
                           .inlined = instruction->places + 1,
                           .inlined_count = instruction->depth - 1};
}

/* The line that came with a sample needs no binary, and wins over one that was looked up. */
struct origin origin_of_hit(const struct hits *hits, const struct hit *hit,
                            const struct listing *listing)
{
    struct origin origin = origin_of(hits, listing_instruction_at(listing, hit->offset));
    if (!hit->file || (origin.own.file && origin.own.line == hit->line))
        return origin;
    return (struct origin){
        .own = {.function = hits->symbol.name, .file = hit->file, .line = hit->line}};
}

uint64_t place_key(uint64_t parent_key, const struct source_place *place)
{
    return hash_pair(hash_pair(parent_key, hash_text(place->file)), place->line);
}

struct annotation_row *annotation_add_row(struct annotation *annotation, enum annotation_kind kind,
                                          uint64_t key)
{
    annotation->rows = xreserve(annotation->rows, &annotation->capacity, annotation->count + 1,
                                sizeof *annotation->rows);
    struct annotation_row *row = &annotation->rows[annotation->count++];
    *row = (struct annotation_row){.kind = kind, .key = hash_pair(key, kind)};
    return row;
}

void annotation_charge(struct annotation_row *row, const struct hit *hit)
{
    row->self += hit->self;
    row->total += hit->total;
    row->heat += hit->total;
}

void annotation_finish(struct annotation *annotation, const struct annotation_row *rest)
{
    annotation->is_placed = annotation->count > 0;
    if (rest->total > 0)
        annotation_charge(annotation_add_row(annotation, ANNOTATION_UNPLACED, 0),
                          &(struct hit){.self = rest->self, .total = rest->total});
}

/* Among equals, the earlier row counts as the hotter. */
static bool is_hotter(const struct annotation_row *a, const struct annotation_row *b)
{
    return a->heat != b->heat ? a->heat > b->heat : a < b;
}

size_t annotation_hottest(const struct annotation *annotation, const struct annotation_row *after)
{
    const struct annotation_row *hottest = NULL, *next = NULL;
    for (size_t i = 0; i < annotation->count; i++) {
        const struct annotation_row *row = &annotation->rows[i];
        if (row->heat == 0 || row->kind == ANNOTATION_UNPLACED)
            continue;
        if (!hottest || is_hotter(row, hottest))
            hottest = row;
        if (after && is_hotter(after, row) && (!next || is_hotter(row, next)))
            next = row;
    }
    return hottest ? (size_t)((next ? next : hottest) - annotation->rows) : 0;
}

static int likeness(const struct annotation_row *row, const struct annotation_row *other)
{
    if (row->key == other->key)
        return 3;
    if (!row->line_key || row->line_key != other->line_key || row->kind == ANNOTATION_ORIGIN)
        return 0;
    return row->origin_key == other->origin_key ? 2 : 1;
}

size_t annotation_counterpart(const struct annotation *annotation,
                              const struct annotation_row *other)
{
    size_t best = annotation_hottest(annotation, NULL);
    int best_likeness = 0;
    for (size_t i = 0; i < annotation->count; i++) {
        const struct annotation_row *row = &annotation->rows[i];
        int like = likeness(row, other);
        if (like > best_likeness ||
            (like > 0 && like == best_likeness && row->heat > annotation->rows[best].heat)) {
            best = i;
            best_likeness = like;
        }
    }
    return best;
}

void annotation_release(struct annotation *annotation)
{
    free(annotation->rows);
    *annotation = (struct annotation){0};
}
