/*
 * Finds the listing of a function. The work is done by xctop run again as the invoking user, so
 * the screen never waits for it, and no path that a recording names is ever opened as root.
 */
#pragma once

#include <uv.h>

#include "collectors/request.h"
#include "core/annotate/hits.h"
#include "core/annotate/listing.h"

struct lookup;

/*
 * `done` comes once, never from inside this call, and takes the listing over; the lookup is then
 * gone. A failure is a problem in the listing. Returns NULL, with the problem in `*failed`, if it
 * cannot start. The hits are only read.
 */
struct lookup *lookup_start(uv_loop_t *loop, const struct request *request, const struct hits *hits,
                            void (*done)(void *context, struct listing listing), void *context,
                            struct listing *failed);

/* `done` will not come. */
void lookup_cancel(struct lookup *lookup);
