/*
 * Turns the bytes of any input into batches: gunzips, skips a byte order mark, and picks the
 * reader that knows the head. It makes no system calls, and is used by one thread at a time.
 */
#pragma once

#include "core/events/reader.h"

struct input_detector;

/* Takes a batch over. Returning false makes the detector fail at once, without an error text. */
typedef bool input_detector_take(void *context, struct batch *batch);

/* The options are copied. */
struct input_detector *input_detector_new(const struct reader_options *options,
                                          input_detector_take *take, void *context);
void input_detector_free(struct input_detector *detector);

/* After a failure or input_detector_finish(), only input_detector_free() is called. */
int input_detector_feed(struct input_detector *detector, const char *bytes, size_t size,
                        struct error *error);
int input_detector_finish(struct input_detector *detector, struct error *error);
