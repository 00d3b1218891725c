/*
 * Gives batches their names. It follows each process's images, turns raw samples into named ones,
 * and demangles. It blocks while it loads a symbol table, so it runs off the loop's thread: on any
 * thread, one at a time.
 */
#pragma once

#include "collectors/request.h"
#include "core/events/batch.h"

struct namer;

/* The request outlives the namer. */
struct namer *namer_new(const struct request *request);
void namer_free(struct namer *namer);

/* Rewrites the batch in place. Afterwards it holds no event that is only for the namer. */
void namer_name(struct namer *namer, struct batch *batch);

/* Roughly the memory that it keeps between batches. */
size_t namer_bytes(const struct namer *namer);
