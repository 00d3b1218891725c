/* An element's attributes, as libxml2's SAX2 interface lends them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/buffer.h"

struct attributes {
    const unsigned char **fields;
    int count;
};

/* The value, held in `scratch`, or NULL if there is no such attribute. */
const char *attribute_text(struct attributes attributes, const char *name, struct buffer *scratch);

/* Whether the attribute exists. What is not a number of up to 18 digits reads as UINT64_MAX. */
bool attribute_id(struct attributes attributes, const char *name, uint64_t *id);

/* The length of the longest value. */
size_t attributes_longest(struct attributes attributes);
