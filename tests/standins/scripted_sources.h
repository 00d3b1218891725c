/* Sources that do as a test tells them. A request takes them as its table. */
#pragma once

#include <stdbool.h>

#include "collectors/session/source_table.h"
#include "core/base/buffer.h"

enum script {
    SCRIPT_ABSENT,  /* its probe fails */
    SCRIPT_REFUSES, /* its start fails */
    SCRIPT_FAILS,   /* it ends in an error before it is ready */
    SCRIPT_QUITS,   /* it does that with no error */
    SCRIPT_SILENT,  /* it covers time, and gives no sample */
    SCRIPT_BREAKS,  /* it ends in an error after a sample */
    SCRIPT_WORKS,
};

struct scripts {
    enum script kperf, xctrace, sample, perf, cpu, frame_feed, metal_hud, bundle, file;
    unsigned ready_delay_ms;
    void (*before_ready)(int pid);
    struct buffer log; /* "+kperf " for a start, "-kperf " for an end */
};

extern struct scripts scripts;
extern const struct source_table scripted_sources;
