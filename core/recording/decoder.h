/* Turns the records of a recording back into events, and trusts none of them. */
#pragma once

#include "core/base/wire.h"
#include "core/events/batch.h"

struct playback;

struct playback *playback_new(void);
void playback_free(struct playback *playback);

/* Events go to this batch from now on. It is the caller's. */
void playback_use_batch(struct playback *playback, struct batch *batch);

/* Returns NULL, or a few words on what is wrong with the record. Unknown kinds are skipped. */
const char *playback_record(struct playback *playback, uint64_t kind, struct wire payload);

/* From the earliest event so far to the end of the latest; false if there was none. */
bool playback_extent(const struct playback *playback, struct range *extent);
