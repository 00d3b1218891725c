/* Finds the binary behind a mapping, reading it if the library does not hold it yet. */
#pragma once

#include "collectors/symbols/image_cache.h"

/*
 * Sets the mapping's key and bias. A mapping whose file is gone, or is another by now, gets a
 * binary without functions; one of no file gets NULL.
 */
struct binary *bind_mapping(struct library *library, struct mapping *mapping, int pid);

struct binary *bind_cached(struct library *library, const struct cached_image *image);

/* The functions of a Mach-O image that another tool has seen, if a file here has its id. */
const struct function_table *functions_of_image(struct library *library, const struct image *image);
