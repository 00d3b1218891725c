/*
 * Symbolizes batches. It follows each process's images, turns raw samples into named ones,
 * and demangles. It blocks while it loads a symbol table, so it runs off the loop's thread: on any
 * thread, one at a time.
 */
#pragma once

#include "collectors/request.h"
#include "core/events/batch.h"

struct symbolizer;

/* The request outlives the symbolizer. */
struct symbolizer *symbolizer_new(const struct request *request);
void symbolizer_free(struct symbolizer *symbolizer);

/* Rewrites the batch in place. Afterwards it holds no event that is only for the symbolizer. */
void symbolizer_name_batch(struct symbolizer *symbolizer, struct batch *batch);

/* Roughly the memory that it keeps between batches, by which the tests check the budget. */
size_t symbolizer_bytes(const struct symbolizer *symbolizer);
