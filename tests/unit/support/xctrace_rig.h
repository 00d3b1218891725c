/* Runs the xctrace source against its stand-in, in a temporary folder, and notes what it says. */
#pragma once

#include "collectors/xctrace/policy.h"
#include "tests/unit/support/support.h"

struct rig {
    /* A test may change these before the run. */
    struct request request;
    struct xctrace_policy policy;
    int pid;
    unsigned wanted_windows; /* the source is stopped after so many; 1 at first */
    enum stop_mode stop_mode;
    void (*watch)(struct rig *rig); /* called after each window, and every few ms, until the stop */
    void *context;

    char *folder;        /* TMPDIR */
    char *ktrace_folder; /* stands for Darwin's per-user folder; it lies in the other */
    void *source;
    bool is_stopped, is_ready, has_ended;
    unsigned windows, samples, hitches, losses, frame_watches;
    struct buffer leaves;  /* of each window's first sample, a space after each */
    struct buffer notices; /* these two have a line for each */
    struct buffer phases;
    struct buffer log; /* the stand-in's, once the run is over */
    struct error error;
};

/* cmocka's setup and teardown. The state is a rig. */
int rig_open(void **state);
int rig_close(void **state);
#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

/* The scripts are those of tests/standins/xctrace. Returns when the source has ended. */
void rig_run(struct rig *rig, const char *records, const char *exports);
void rig_stop(struct rig *rig);

/* How often the stand-in has logged this so far. */
unsigned rig_logged(struct rig *rig, const char *part);

/* How many names in a folder start like this. */
unsigned count_entries(const char *folder, const char *prefix);
