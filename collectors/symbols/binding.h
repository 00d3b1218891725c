/* Finds the binary behind a mapping, reading it if the library does not hold it yet. */
#pragma once

#include "collectors/symbols/image_cache.h"

/*
 * Sets the mapping's key and bias. A mapping whose file is gone, or is another by now, gets a
 * binary without functions; one of no file gets NULL.
 */
struct binary *load_mapping(struct image_cache *images, struct mapping *mapping, int pid);

struct binary *load_cached(struct image_cache *images, const struct cached_image *image);

/* The functions of a Mach-O image that another tool has seen, if a file here has its id. */
const struct symtab *image_cache_symtab(struct image_cache *images, const struct image *image);
