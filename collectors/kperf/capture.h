/* A copy of the raw stream in a file that `-i` reads. Its failure is only a notice. */
#pragma once

#include <stdio.h>

#include "collectors/kperf/kdebug.h"
#include "core/events/batch.h"

/* Zeroed, it saves nothing. */
struct capture {
    FILE *file;
    char *path;
};

void capture_open(struct capture *capture, const char *folder, uint64_t ticks_per_s,
                  const struct kdebug_thread *map, size_t count, struct batch *batch);
void capture_add(struct capture *capture, const struct kdebug_record *records, size_t count,
                 struct batch *batch);
void capture_close(struct capture *capture);

/* Any other raw input, whole. */
void capture_save(const char *folder, const char *name, const void *bytes, size_t size,
                  struct batch *batch);
