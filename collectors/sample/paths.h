/*
 * Where a process's binaries really are. sample redacts their paths, and the process may be gone by
 * the time of its report, so they are noted while it runs.
 */
#pragma once

#include "collectors/os/os.h"
#include "core/base/interner.h"
#include "core/base/map.h"

/* A zeroed one is empty. */
struct paths {
    struct map by_address; /* pooled strings */
    struct string_pool strings;
};

/* Adds the binaries that the process has now. It may block. `xnu` is NULL on Linux. */
void paths_scan(struct paths *paths, const struct xnu *xnu, int pid);

/* The file of that name whose code began at `address`, or NULL. It lives as long as `paths`. */
const char *paths_find(const struct paths *paths, uint64_t address, const char *name);

void paths_release(struct paths *paths);
