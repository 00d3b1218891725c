/* What a lookup asks of its helper process, and what comes back. */
#pragma once

#include <stdio.h>

#include "collectors/request.h"
#include "core/annotate/hits.h"
#include "core/annotate/listing.h"
#include "core/base/buffer.h"

enum {
    QUERY_HIT_LIMIT = 1000, /* the heaviest; others are placed if they lie in the same function */
};

/* Its strings are the helper's arguments. */
struct lookup_query {
    struct image image;
    bool is_rust;
    struct hit *hits; /* heaviest first, without their weights */
    size_t hit_count;
    struct request request; /* its dsyms, source_maps and keep_mangled */
};

/* Appends arguments, each ending in a NUL. Paths are any bytes, so JSON would not do. */
void lookup_query_write(struct buffer *arguments, const struct request *request,
                        const struct hits *hits);
void lookup_query_write_offset(struct buffer *arguments, uint64_t offset); /* one more hit */
struct lookup_query lookup_query_read(char **arguments);
void lookup_query_release(struct lookup_query *query);

/* The answer is JSON. Reading adds to an empty listing, and fails if the text is cut off. */
int answer_write(const struct listing *listing, FILE *out);
int answer_read(const struct buffer *text, struct listing *listing);
