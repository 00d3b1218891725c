/*
 * The kernel goes on sampling, with its buffer wired, when the process that asked for it dies. The
 * guard is xctop run again in a process session of its own. It holds nothing but a pipe, on which
 * it is told what is to be undone, and it undoes that when the pipe closes.
 */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "core/base/error.h"

struct guard;

struct guard *guard_start(uv_loop_t *loop, struct error *error);

/* Replaces what the guard would undo with this set of ktrace_change; 0 disarms it. Any thread. */
void guard_tell(const struct guard *guard, unsigned changes);

/* Frees it. A guard that is still armed stays, and acts when this process ends. */
void guard_dismiss(struct guard *guard, bool is_armed);
