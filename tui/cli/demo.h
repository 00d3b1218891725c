/* The profile of the built-in workload (HELPER_WORKLOAD), for those who check a sampler by it. */
#pragma once

enum {
    WORKLOAD_SHARE_COUNT = 3,
    WORKLOAD_FRAME_RATE = 60,
};

/* These functions split the time of one thread between them. */
struct workload_share {
    const char *function;
    int percent;
};

extern const struct workload_share workload_shares[WORKLOAD_SHARE_COUNT];

#define WORKLOAD_SHARED_CALLER "step_physics"

/* The main thread overruns a frame in this one, after 1.5 s and then every 3 s. */
#define WORKLOAD_LATE_FUNCTION "decode_thumbnail"

/*
 * With this argument the workload instead spends WORKLOAD_BRIEF_MS in its own function, as long in
 * a system library's, and then execs a program that does nothing but read and write in the kernel.
 * It is gone before libproc would be asked about it, as a compiler's driver is.
 */
#define WORKLOAD_THEN_EXEC "then-exec"
#define WORKLOAD_BRIEF_FUNCTION "work_before_exec"
#define WORKLOAD_LIBRARY_FUNCTION "rand_r"
#define WORKLOAD_NEXT_PROGRAM "dd"

enum {
    WORKLOAD_BRIEF_MS = 60,
};
