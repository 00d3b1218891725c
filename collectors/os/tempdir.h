/*
 * A private folder for what other programs write on our behalf. It is locked for as long as we
 * live, which is how a later run tells one that was left behind. No call here follows a link.
 */
#pragma once

#include <stdint.h>

#include "core/base/error.h"

struct scratch {
    char *path;
    int descriptor;
};

/* TMPDIR, or else the system's folder. Root takes no other user's. The caller frees it. */
char *scratch_temp_folder(void);

/* Makes one in `parent`, or in the temporary folder if that is NULL. Returns 0 or -1. */
int scratch_open(struct scratch *scratch, const char *parent, struct error *error);

/* The rest may block. `name` is that of a file or a tree in the folder. */
void scratch_remove(const struct scratch *scratch, const char *name);

/* Under sudo, hands the tree to the invoking user. */
void scratch_give(const struct scratch *scratch, const char *name);

/* Removes the folder, with all that it holds. */
void scratch_close(struct scratch *scratch);

/* Removes the folders beside this one that killed runs of the same user have left. */
void scratch_sweep(const struct scratch *scratch);

/* Copies a file into the invoking user's folder, unless that has one of the name already. */
void scratch_copy_out(const char *path, const char *folder, const char *name);

/* The bytes in the files at or under a path. */
uint64_t scratch_size(const char *path);

/* The bytes free on the disk that holds a path; UINT64_MAX if that is unknown. */
uint64_t scratch_room(const char *path);
