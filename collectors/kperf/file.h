/* Raw trace files, version 2: a header, a thread map, and records from the next page on. */
#pragma once

#include "collectors/kperf/kdebug.h"
#include "core/base/buffer.h"

/* Appends all that comes before the records. kdebug_reader (collectors/readers.h) reads it. */
void kdebug_file_begin(struct buffer *out, uint64_t ticks_per_s, const struct kdebug_thread *map,
                       size_t count);
