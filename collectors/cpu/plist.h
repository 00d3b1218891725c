/* XML property lists, read into Jansson's values. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

enum {
    PLIST_SIZE_LIMIT = 16 << 20,
    PLIST_VALUE_LIMIT = 400000,
    PLIST_DEPTH_LIMIT = 64,
};

/*
 * Returns a value for the caller to json_decref(), or NULL with an error. Every number becomes a
 * real, or null if it is not finite. A date or data becomes a string.
 */
json_t *plist_parse(const char *bytes, size_t size, struct error *error);

/* The number under a key; NAN if there is none, or if `dictionary` is none. */
double plist_number(const json_t *dictionary, const char *key);
