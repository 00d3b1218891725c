/* Made-up samples for benchmarks of the model: programs of 2,000 functions, with stacks 24 deep. */
#pragma once

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/recording/recording.h"
#include "core/run/run.h"

enum {
    SYNTHETIC_FUNCTIONS = 2000,
    SYNTHETIC_DEPTH = 24,
};

struct synthetic_sample {
    int64_t time_ns;
    int32_t pid;
    uint64_t tid;
    unsigned program;
    uint64_t path;    /* each number is another stack; like real ones, they part towards the leaf */
    uint64_t address; /* if not 0, the leaf lies here, in no image */
};

/* One batch in the making. */
struct synthetic {
    struct batch *batch;
    struct map images, frames, threads;
};

struct synthetic synthetic_begin(void);

/* Adds a sample of 1 ms, and returns the number with which its leaf function's name begins. */
unsigned synthetic_add(struct synthetic *synthetic, const struct synthetic_sample *sample);

/* The caller frees the batch. */
struct batch *synthetic_end(struct synthetic *synthetic);

/* Appends the batch to a recording's bytes. */
void synthetic_record(struct recording_encoder *encoder, const struct batch *batch,
                      struct buffer *file);

double synthetic_cpu_seconds(void);
