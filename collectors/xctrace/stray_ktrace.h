/*
 * Each recording leaves an instruments*.ktrace of up to gigabytes in the user's temporary folder.
 * Nothing in it says whose it is, so a file is ours only if it alone appeared with our recording.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/map.h"

struct stray_ktrace {
    char *folder;
    struct map known; /* hashes of the names that were there before */
    char *name;       /* NULL until a file is claimed */
    int descriptor;
    bool must_be_still; /* set if our recording never ran: a file that grows is then another's */
    bool is_contested;  /* several appeared, so none is touched */
};

/* Where they appear. launchd starts their writer, which never sees our TMPDIR. The caller frees it.
 */
char *stray_folder(void);

/* Before the recording is started. */
void stray_ktrace_expect(struct stray_ktrace *stray);

/* Once it runs. May be called again, in case the file comes later. */
void stray_ktrace_claim(struct stray_ktrace *stray);

/* The recording never held the kernel's sampler, so the file may be the holder's. */
void stray_ktrace_disown(struct stray_ktrace *stray);

/* Blocks until the claimed file has not grown for `pause_ns`, removes it, and frees `stray`. */
void stray_ktrace_remove(struct stray_ktrace *stray, int64_t pause_ns);
