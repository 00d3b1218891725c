/* Asks this machine about a process that may have gone by now. One table for each system. */
#pragma once

#include "collectors/os/os.h"
#include "core/base/map.h"
#include "core/events/event.h"

/* What cannot be had is left zero. */
struct process_facts {
    char name[64];
    uint64_t main_tid;
    bool is_translated; /* it runs under Rosetta */
    bool has_our_cache; /* it has xctop's dyld shared cache, at the same address */
};

typedef void mapping_visitor(void *context, const struct mapping_event *mapping);

struct process_info {
    void (*describe_process)(const struct xnu *xnu, int pid, struct process_facts *facts);

    /* The caller frees the name. NULL if the thread has none, or is gone. */
    char *(*thread_name)(const struct xnu *xnu, int pid, uint64_t tid);

    /* Puts each thread's CPU time so far, in nanoseconds plus one, under its tid. */
    void (*thread_cpu_times)(const struct xnu *xnu, int pid, struct map *times);

    /* Visits the executable mappings of files, and on Linux those of generated code. */
    void (*scan)(const struct xnu *xnu, int pid, mapping_visitor *visit, void *context);

    /*
     * The answers above are about the present, and samples about the past. This says whether the
     * process has neither gone nor execed since that thread began, so ask it after the others.
     */
    bool (*is_same_program)(const struct xnu *xnu, int pid, uint64_t tid);
};

extern const struct process_info procfs_process_info;
extern const struct process_info libproc_process_info;

static inline const struct process_info *process_info_of(const struct xnu *xnu)
{
    return xnu ? &libproc_process_info : &procfs_process_info;
}
