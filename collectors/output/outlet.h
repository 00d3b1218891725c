/*
 * Writes to a descriptor without making the caller wait. A thread of its own does the blocking,
 * since O_NONBLOCK would also change the descriptor for the shell and all else that shares it.
 * The queue takes whatever it is given: callers bound it by outlet_backlog().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/base/buffer.h"

struct outlet;

/* How long a reader may keep us. A regular file is always waited for. A level: it only rises. */
enum patience {
    PATIENCE_ENDLESS,
    PATIENCE_LONG,  /* until it has taken nothing for five seconds */
    PATIENCE_SHORT, /* until it has taken nothing for one */
    PATIENCE_LAST,  /* one more second, however much it takes */
};

/* Works on a copy of the descriptor. */
struct outlet *outlet_new(int descriptor);

/* Drops what has not been written, and does not wait for a write that is blocked. */
void outlet_free(struct outlet *outlet);

/* Takes the bytes over, and leaves the buffer empty. After a failure they are dropped. */
void outlet_add(struct outlet *outlet, struct buffer *bytes);

/* Adds what `print` writes. */
void outlet_print(struct outlet *outlet, void (*print)(const void *context, FILE *out),
                  const void *context);

/* The bytes that are still to be written; 0 after a failure. */
size_t outlet_backlog(struct outlet *outlet);

/* 0, or the errno of the first failure: ETIMEDOUT if patience has run out. */
int outlet_failure(struct outlet *outlet);

/* Blocks until there is no backlog, and returns outlet_failure(). */
int outlet_flush(struct outlet *outlet);

void outlet_hurry(struct outlet *outlet, enum patience patience);

/* strerror(), but ETIMEDOUT gets the meaning that it has here. */
const char *outlet_strerror(int failure);
