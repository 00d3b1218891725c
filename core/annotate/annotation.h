/* A function's source or assembly as rows, each with the weight that fell on it. */
#pragma once

#include "core/annotate/hits.h"
#include "core/annotate/listing.h"

enum annotation_kind {
    ANNOTATION_HEADING, /* `text` is a source file's path, or a function's name */
    ANNOTATION_LINE,    /* of the function itself */
    ANNOTATION_INLINED, /* a line of another function; its weight is part of its parent's */
    ANNOTATION_INSTRUCTION,
    ANNOTATION_ORIGIN,   /* the line that the instructions below it come from */
    ANNOTATION_GAP,      /* code that is left out */
    ANNOTATION_UNPLACED, /* the samples that no row could take */
};

/* Its strings belong to the hits and the listing. */
struct annotation_row {
    enum annotation_kind kind;
    unsigned depth; /* how deeply `place` is inlined */
    struct source_place place;
    uint64_t address; /* of an instruction */
    const char *text; /* NULL without the source file or the binary */
    bool is_folded;   /* some of its weight is in inlined lines that have no rows */
    uint64_t self, total;
    uint64_t heat; /* the part of `total` that no inlined row below this one has */

    uint64_t key;        /* the same row has the same key in a later annotation */
    uint64_t origin_key; /* equal for an instruction and the innermost source row that it is of */
    uint64_t line_key;   /* equal for all that comes from one line of the function itself */
};

struct annotation {
    struct annotation_row *rows;
    size_t count, capacity;
    bool is_placed;      /* some sample has a line or, in assembly, an address */
    const char *problem; /* what is missing, and how to get it; or NULL */
};

/* With `folds_system`, the inlined lines of standard libraries and SDKs have no rows. */
struct annotation annotation_of_source(const struct hits *hits, const struct listing *listing,
                                       bool folds_system);
struct annotation annotation_of_assembly(const struct hits *hits, const struct listing *listing);

/* The hottest row that is cooler than `after`, or else the hottest of all. `after` may be NULL. */
size_t annotation_hottest(const struct annotation *annotation, const struct annotation_row *after);

/* The row that best answers to a row of another annotation of the same function. */
size_t annotation_counterpart(const struct annotation *annotation,
                              const struct annotation_row *other);

void annotation_release(struct annotation *annotation);
