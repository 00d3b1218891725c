/*
 * Writes a recording. The caller's thread turns batches into records; a thread of the writer's own
 * compresses them and writes them out several times a second, so a slow disk or reader holds up
 * nothing else.
 */
#pragma once

#include "collectors/output/destination.h"
#include "core/events/batch.h"

struct writer;

/*
 * The destination is the writer's alone until writer_finish(). It is published once there are
 * samples to show for it, or at once if it replaces nothing.
 */
struct writer *writer_start(struct destination *destination);

/* For data that can wait: writer_add() blocks instead of dropping, and nothing is replaced early.
 */
void writer_keep_everything(struct writer *writer);

/* From now on, a reader that takes nothing for a second is given up on. */
void writer_hurry(struct writer *writer);

/* While too much is waiting to be written, a batch becomes a loss. Returns 0 or an errno. */
int writer_add(struct writer *writer, const struct batch *batch);

/* Whether a batch has had more than facts and CPU readings. */
bool writer_has_data(const struct writer *writer);

/* Closes the recording, waits until it is written, and frees the writer. Returns 0 or an errno. */
int writer_finish(struct writer *writer);
