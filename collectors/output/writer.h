/*
 * Writes a recording. The caller's thread turns batches into records; a thread of the spool's own
 * compresses them and writes them out several times a second, so a slow disk or reader holds up
 * nothing else.
 */
#pragma once

#include "collectors/output/destination.h"
#include "core/events/batch.h"

struct spool;

/*
 * The destination is the spool's alone until spool_finish(). It is published once there are
 * samples to show for it, or at once if it replaces nothing.
 */
struct spool *spool_start(struct destination *destination);

/* For data that can wait: spool_add() blocks instead of dropping, and nothing is replaced early. */
void spool_keep_everything(struct spool *spool);

/* From now on, a reader that takes nothing for a second is given up on. */
void spool_hurry(struct spool *spool);

/* While too much is waiting to be written, a batch becomes a loss. Returns 0 or an errno. */
int spool_add(struct spool *spool, const struct batch *batch);

/* Whether a batch has had more than facts and CPU readings. */
bool spool_has_data(const struct spool *spool);

/* Closes the recording, waits until it is written, and frees the spool. Returns 0 or an errno. */
int spool_finish(struct spool *spool);
