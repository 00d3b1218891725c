/* Writes a run to a file or to standard output, as a recording or an export. */
#pragma once

#include "core/base/error.h"
#include "core/run/run.h"

struct output;

/* Checks, without touching a file, that `format` or else the ending of `path` names a format. */
int output_check(const char *path, const char *format, struct error *error);

/*
 * `path` may be "-", and `format` NULL. A file that is already there is safe until we can replace
 * it. An output keeps no handle on the loop, so it may be finished after the loop has run dry.
 */
struct output *output_open(const char *path, const char *format, struct error *error);

/*
 * Says that the batches will come from `-i`, which can wait, so output_add() blocks rather than
 * drop any. Fails if the output would replace that input.
 */
int output_convert_from(struct output *output, const char *input, struct error *error);

/* Never blocks on a reader. Fails once the disk is full or the reader has gone. */
int output_add(struct output *output, const struct batch *batch, struct error *error);

/* True if the failure was only that the pipe's reader went away, which deserves no message. */
bool output_reader_left(const struct output *output);

/* After a signal: a recording now waits no more than a second for a reader that has stalled. */
void output_hurry(struct output *output);

/*
 * Both free the output. The first returns 1, with a warning in `error`, for an export of stacks
 * that history has had to cut; a reader that has left is no failure. The second is for a run that
 * failed: it keeps only a live recording with data.
 */
int output_finish(struct output *output, const struct run *run, struct error *error);
void output_abandon(struct output *output);

/*
 * For a key: a recording of all that the run holds, or an export of `profile`, by the path's
 * ending. Returns as output_finish() does.
 */
int output_save(const char *path, const struct run *run, const struct profile *profile,
                struct error *error);
