/* What the annotations of source and of assembly are both built with. */
#pragma once

#include "core/annotate/annotation.h"

/* A line of the function, and then the lines of what is inlined there. */
struct origin {
    struct source_place own; /* its file is NULL if nothing is known */
    const struct source_place *inlined;
    size_t inlined_count;
    bool is_named; /* the debug information calls the function what the samples do */
};

/* `instruction` may be NULL. */
struct origin origin_of(const struct hits *hits, const struct instruction *instruction);
struct origin origin_of_hit(const struct hits *hits, const struct hit *hit,
                            const struct listing *listing);

/* The origin_key of a line that is inlined below another. A function's own lines are below 0. */
uint64_t place_key(uint64_t parent_key, const struct source_place *place);

/* The row is valid until the next is added. */
struct annotation_row *annotation_add_row(struct annotation *annotation, enum annotation_kind kind,
                                          uint64_t key);
void annotation_charge(struct annotation_row *row, const struct hit *hit);

/* Ends with a row for the weight in `rest`, if it has any. */
void annotation_finish(struct annotation *annotation, const struct annotation_row *rest);
