/*
 * What a thread says over several records: the births of threads, execs, names, and dyld's images.
 * Interrupts are on meanwhile, so the parts are collected by thread and not by CPU.
 */
#pragma once

#include "collectors/kperf/tasks.h"

struct messages;

struct messages *messages_new(void);
void messages_free(struct messages *messages);

/* Forgets the messages that have only begun. */
void messages_drop_all(struct messages *messages);

/* Takes any record of the kernel's trace class or of dyld's. */
void messages_take(struct messages *messages, struct lineage *lineage,
                   const struct kdebug_record *record, struct batch *batch);
