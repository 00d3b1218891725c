/* The way into a run: sources' batches, and what the session itself has to say, in one order. */
#pragma once

#include "collectors/session/session.h"
#include "collectors/target/target.h"

struct journal;

/* Calls the `batch` and `notice` hooks, and `emptied` whenever nothing more is on its way. */
struct journal *journal_open(uv_loop_t *loop, const struct request *request, struct run *run,
                             const struct session_hooks *hooks, void (*emptied)(void *context),
                             void *context);

/* Takes the batch over. */
void journal_add(struct journal *journal, struct batch *batch);

void journal_notice(struct journal *journal, const char *format, ...) PRINTF_LIKE(2, 3);
void journal_state_target(struct journal *journal, const struct target *target);

/* The run lasts from the first beginning to the last end. */
void journal_begin_sampling(struct journal *journal, const struct target *target);
void journal_end_sampling(struct journal *journal);

bool journal_is_full(const struct journal *journal);
bool journal_is_empty(const struct journal *journal);
void journal_hurry(struct journal *journal);

/* When it is empty and no source is left: states the end. True once the run has heard that too. */
bool journal_finish(struct journal *journal);

void journal_close(struct journal *journal);
