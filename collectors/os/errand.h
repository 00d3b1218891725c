/* One piece of blocking work, done on a thread of its own. */
#pragma once

#include <uv.h>

/* `done` is then called on the loop's thread, and never from inside this call. */
void errand_run(uv_loop_t *loop, void (*work)(void *context), void (*done)(void *context),
                void *context);
