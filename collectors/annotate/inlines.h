/*
 * Finds what is inlined at the addresses that a run has sampled, a batch at a time, while the run
 * goes on. Debug information is read by xctop run again as the invoking user.
 */
#pragma once

#include <uv.h>

#include "collectors/request.h"
#include "core/run/run.h"

struct inlines;

/* `done` comes after each batch of addresses, and takes over a batch of EVENT_INLINED. */
struct inlines *inlines_new(uv_loop_t *loop, const struct request *request, const struct run *run,
                            void (*done)(void *context, struct batch *batch), void *context);

/* Call it now and then. It asks about new addresses unless it has done so lately. */
void inlines_poll(struct inlines *inlines);

/*
 * For the end of a run: asks at once, and returns whether all is answered. `done` comes again until
 * then, or until it has given up: after INLINES_PATIENCE_S, or at once if `is_hurried`.
 */
bool inlines_finish(struct inlines *inlines, bool is_hurried);

/* Only after inlines_finish() has returned true. It frees itself as its handle closes. */
void inlines_close(struct inlines *inlines);

enum {
    INLINES_PATIENCE_S = 20,
};

/*
 * Both ways, the talk is fields that end in a NUL. Each image's question is that of lookup_query.h
 * and an empty field. Its answer is an empty field too, after these:
 */
enum inlines_field {
    INLINES_NO_DEBUG_INFO = 'n',
    INLINES_ADDRESS = 'a',
    INLINES_FILE = 'f', /* these three may come before each function, the host first */
    INLINES_LINE = 'l',
    INLINES_HOME = 'h',
    INLINES_FUNCTION = 's',
};
