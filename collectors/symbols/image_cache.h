/* The binaries that samples have landed in. Each is read when first needed, and then kept. */
#pragma once

#include "collectors/symbols/shared_cache.h"
#include "collectors/symbols/slow_files.h"
#include "collectors/symbols/tasks.h"

/* Zeroed but for the request, it is empty. */
struct library {
    const struct request *request;
    struct map binaries;  /* by key */
    struct buffer notice; /* for the user; the caller empties it */
    struct shared_cache cache;
    struct slow_files slow_files;
    bool has_sought_cache;
    int64_t trimmed_ns;
    int64_t quiet_until_ns; /* no notice before then */

    /* The caller keeps these up to date. */
    enum address_origin origin;
    int64_t now_ns;
};

/* A range of a process's addresses that lies in one binary. */
struct span {
    struct binary *binary; /* lasts until library_trim() returns true */
    uint64_t start, size;
    uint64_t bias; /* an address less this is an offset in the binary */
    bool is_guess; /* of the size, or until the file opens; so it holds for this address alone */
};

static inline bool span_holds(const struct span *span, uint64_t address)
{
    return address - span->start < span->size;
}

/* The span that holds an address. If there is none, it is zeroed or lies elsewhere. */
struct span library_locate(struct library *library, const struct process *process,
                           uint64_t address);

/* The cache that is mapped into xctop. It has no images anywhere but on a Mac. */
const struct shared_cache *library_cache(struct library *library);

/* dyld announces hundreds of cached libraries for each process, and they need not be kept. */
bool library_has_cached(struct library *library, const struct process *process,
                        const struct mapping_event *mapping);

/* Forgets binaries that nothing has used for long, and more if need be. Returns whether it did. */
bool library_trim(struct library *library, const struct tasks *tasks, size_t budget);

size_t library_bytes(const struct library *library);
void library_release(struct library *library);
