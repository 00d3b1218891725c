/*
 * What a thread logs over several records: new threads, execs, names, and dyld's images.
 * Interrupts are on meanwhile, so the parts are collected by thread and not by CPU.
 */
#pragma once

#include "collectors/kperf/tasks.h"

struct kperf_messages;

struct kperf_messages *kperf_messages_new(void);
void kperf_messages_free(struct kperf_messages *messages);

/* Forgets the messages that have only begun. */
void kperf_messages_drop_all(struct kperf_messages *messages);

/* Takes any record of the kernel's trace class or of dyld's. */
void kperf_messages_take(struct kperf_messages *messages, struct kperf_tasks *tasks,
                         const struct kdebug_record *record, struct batch *batch);
