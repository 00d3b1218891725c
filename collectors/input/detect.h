/*
 * Turns the bytes of any input into batches: gunzips, skips a byte order mark, and picks the
 * reader that knows the head. It makes no system calls, and is used by one thread at a time.
 */
#pragma once

#include "core/events/reader.h"

struct intake;

/* Takes a batch over. Returning false makes the intake fail at once, without an error text. */
typedef bool intake_take(void *context, struct batch *batch);

/* The options are copied. */
struct intake *intake_new(const struct reader_options *options, intake_take *take, void *context);
void intake_free(struct intake *intake);

/* After a failure or intake_finish(), only intake_free() is called. */
int intake_feed(struct intake *intake, const char *bytes, size_t size, struct error *error);
int intake_finish(struct intake *intake, struct error *error);
