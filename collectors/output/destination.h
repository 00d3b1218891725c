/*
 * Where output goes. A file is written under a temporary name beside its real one, so that what
 * was there stays whole until it is replaced. Pipes and devices are written directly.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "core/base/error.h"

/* One thread at a time may use it. */
struct destination {
    int descriptor;
    char *label;     /* for messages */
    int folder;      /* what the two names are relative to */
    char *name;      /* NULL for a pipe or a device */
    char *temporary; /* NULL once the file has its real name */
    bool existed;
    struct stat former; /* of what was there, if it existed */
};

/* True for "-" and for the names of devices and descriptors, which have no ending. */
bool destination_is_stream(const char *path);

/* Opening a FIFO waits for its reader. */
int destination_open(struct destination *destination, const char *path, struct error *error);

/* Gives the file its real name, if it does not have it yet. Returns 0 or an errno. */
int destination_publish(struct destination *destination);

/* Removes the file, unless it has already taken the place of another. */
void destination_withdraw(struct destination *destination);

/* A file that was never published is removed. */
void destination_close(struct destination *destination);

/* Fills in the error for a write that failed with this errno, and returns -1. */
int destination_fail(const struct destination *destination, int cause, struct error *error);
