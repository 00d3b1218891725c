/* Runs one sampler on a known command, with a time limit. */
#pragma once

#include "collectors/source.h"
#include "core/base/buffer.h"
#include "core/run/run.h"

struct test_run {
    struct run *run;
    struct buffer notices; /* all that the sources said */
    bool was_interrupted;  /* by a signal */
    bool has_failed;
    struct error error;
};

/* Blocks until it is over, and cuts it short after `limit_ns`. Free it with test_run_release(). */
void test_run_run(struct test_run *test_run, const struct request *request, int64_t limit_ns);
void test_run_release(struct test_run *test_run);
