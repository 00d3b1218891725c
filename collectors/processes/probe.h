/* What one system tells of its processes, without root where it can. */
#pragma once

#include "collectors/os/os.h"
#include "core/base/buffer.h"

/* What cannot be had is left zero. */
struct process_status {
    int parent_pid;
    int group; /* its process group */
    char name[16];
    uint64_t program_id; /* an exec changes it, and a new name does not */
    uint64_t footprint_bytes;
};

struct process_details {
    bool has_uid;
    unsigned uid;
    uint64_t peak_bytes;
};

struct process_probe {
    /* As os_list_pids(). With `changes`, which it updates, NULL if no process can have begun. */
    int *(*list)(uint64_t *changes, size_t *count);

    /* False for one that is gone or a zombie. */
    bool (*status)(const struct xnu *xnu, int pid, struct process_status *status);

    void (*details)(const struct xnu *xnu, int pid, struct process_details *details);

    /* Since its fork; -1 if unknown. */
    int64_t (*age_ns)(const struct xnu *xnu, int pid);

    /* Appends each argument and its NUL, and never the environment. Nothing if it cannot tell. */
    void (*arguments)(const struct xnu *xnu, int pid, struct buffer *out);
};

extern const struct process_probe procfs_probe;
extern const struct process_probe libproc_probe;

/* The arguments in an answer to KERN_PROCARGS2. */
void procargs_parse(const char *answer, size_t size, struct buffer *out);
