/*
 * dyld and the shared cache. They are the files `dyld` and `shared_cache` beside the model's own,
 * which model.py installs. Without them the model has no system libraries and no kernel names.
 */
#pragma once

#include "tests/standins/kernel/script.h"

/* Where the files are, and the cache as this process has it mapped. */
struct installed_system {
    char dyld[MODEL_PATH_SIZE];
    const unsigned char *cache; /* NULL if there is none */
    size_t cache_size;
};

const struct installed_system *installed_system(void);

/* Whether the task goes on with the dyld on disk, and not with the copy in the cache. */
bool dyld_stays_on_disk(const struct task *task);

/* Moves an address in the unslid cache to where the task has it. Any other stays as it is. */
uint64_t dyld_slide(const struct task *task, uint64_t address);

/* Logs all that dyld says during a launch. */
void dyld_announce(struct state *state, const struct task *task);
