/* After dyldMain.cpp and Tracing.cpp of dyld-1378, and of dyld-960 for macOS 12. */
#include "tests/standins/kernel/dyld.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"

#define UNSLID_CACHE UINT64_C(0x180000000)

enum {
    MAP = 0x1f050000,
    UNMAP = 0x1f050014,
    CACHE = 0x1f050028,
    MAP_TRANSLATED = 0x1f05003c,
    PAGE = 0x4000,
};

static struct installed_system installed;

static void find_system(void)
{
    const char *model = getenv("XCTOP_MODEL");
    int folder_length = model ? (int)(text_base_name(model) - model) : 0;
    snprintf(installed.dyld, sizeof installed.dyld, "%.*sdyld", folder_length, model);
    char *path = xasprintf("%.*sshared_cache", folder_length, model);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (descriptor < 0)
        return;
    installed.cache_size = (size_t)lseek(descriptor, 0, SEEK_END);
    installed.cache = mmap(NULL, installed.cache_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
}

const struct installed_system *installed_system(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_system);
    return &installed;
}

bool dyld_stays_on_disk(const struct task *task)
{
    return task->is.old_dyld || task->is.rosetta || !installed_system()->cache;
}

static bool has_another_cache(const struct task *task)
{
    return task->is.driverkit || task->is.rosetta;
}

/* A page off, each of the task's libraries lies where xctop has another. */
uint64_t dyld_slide(const struct task *task, uint64_t address)
{
    const struct installed_system *system = installed_system();
    if (address - UNSLID_CACHE >= system->cache_size)
        return address;
    uint64_t shift = task->is.reslid || has_another_cache(task) ? PAGE : 0;
    return (uintptr_t)system->cache + shift + (address - UNSLID_CACHE);
}

struct image_record {
    const char *path;
    uint64_t uuid[2];
    uint64_t address, inode;
};

static uint64_t number_at(const unsigned char *bytes, size_t offset, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes + offset, size);
    return number;
}

static struct image_record image_of_file(const char *path, uint64_t address)
{
    struct image_record image = {.path = path, .address = address};
    unsigned char headers[4096] = {0};
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return image;
    image.inode = status.st_ino;
    size_t size = fread(headers, 1, sizeof headers, file);
    fclose(file);
    for (size_t at = 32, left = number_at(headers, 16, 4); left > 0 && at + 24 <= size;
         at += number_at(headers, at + 4, 4), left--)
        if (number_at(headers, at, 4) == 0x1b)
            memcpy(image.uuid, headers + at + 8, sizeof image.uuid);
    return image;
}

static void log_image(struct state *state, const struct task *task, uint32_t event,
                      struct image_record image)
{
    const uint64_t id = 0x70ac000000000001;
    struct script script = {.tid = task->first_tid};
    uint64_t words[2 + MODEL_PATH_SIZE / 8 + 4] = {event, id};
    size_t size = 16 + strlen(image.path);
    memcpy(words + 2, image.path, size - 16);
    for (size_t at = 0; at * 8 < size; at += 4)
        say(&script, 0x07010000 | (at ? 0 : START) | ((at + 4) * 8 >= size ? END : 0), words[at],
            words[at + 1], words[at + 2], words[at + 3]);
    say(&script, event, image.uuid[0], image.uuid[1], image.address, 0);
    say(&script, event + 4, image.inode, id, UINT64_C(0x0100000c) << 32, 0);
    say(&script, 0x07010000 | START | END, event, id, 0, 0);
    log_scripts(state, &script, 1);
}

static void log_cache(struct state *state, const struct task *task)
{
    struct image_record image = {.path = "/System/Library/dyld/dyld_shared_cache_arm64e",
                                 .address = dyld_slide(task, UNSLID_CACHE)};
    memcpy(image.uuid, installed.cache + 0x58, sizeof image.uuid);
    image.uuid[0] ^= has_another_cache(task);
    log_image(state, task, CACHE, image);
}

/* Every task links all of the cache. Logs either the copy of dyld in it, or all the rest. */
static void log_cached(struct state *state, const struct task *task, bool only_dyld)
{
    const unsigned char *cache = installed.cache, *entry = cache + number_at(cache, 0x88, 8);
    for (uint64_t left = number_at(cache, 0x90, 8); left > 0; left--, entry += 32) {
        struct image_record image = {.path = (const char *)cache + number_at(entry, 28, 4),
                                     .address = dyld_slide(task, number_at(entry, 16, 8))};
        memcpy(image.uuid, entry, sizeof image.uuid);
        image.uuid[0] ^= has_another_cache(task);
        if ((strcmp(image.path, "/usr/lib/dyld") == 0) == only_dyld)
            log_image(state, task, MAP, image);
    }
}

void dyld_announce(struct state *state, const struct task *task)
{
    const struct installed_system *system = installed_system();
    struct image_record dyld = image_of_file(system->dyld, MODEL_DYLD_ADDRESS);
    if (system->cache)
        log_cache(state, task);
    if (!dyld_stays_on_disk(task)) {
        log_image(state, task, UNMAP, dyld);
        log_cached(state, task, true);
    }
    if (task->is.rosetta)
        log_image(state, task, MAP_TRANSLATED, (struct image_record){.path = "program.aot"});
    if (task->is.image[0])
        log_image(state, task, MAP, image_of_file(task->is.image, MODEL_IMAGE_ADDRESS));
    if (system->cache)
        log_cached(state, task, false);
    if (dyld_stays_on_disk(task))
        log_image(state, task, MAP, dyld);
}
