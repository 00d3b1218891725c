#include "collectors/xctrace/stray_ktrace.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "collectors/os/os.h"
#include "core/base/clock.h"
#include "core/base/hash.h"
#include "core/base/text.h"

enum {
    PAUSE_LIMIT = 20,
};

static const char *next_trace(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, "instruments") &&
            text_ends_with(entry->d_name, ".ktrace"))
            return entry->d_name;
    return NULL;
}

char *stray_folder(void)
{
    const char *folder = getenv("XCTOP_KTRACE_DIR");
    return folder && *folder ? xstrdup(folder) : os_user_temp_folder();
}

void stray_ktrace_expect(struct stray_ktrace *stray)
{
    *stray = (struct stray_ktrace){.folder = stray_folder()};
    DIR *listing = opendir(stray->folder);
    for (const char *name; (name = next_trace(listing));)
        map_put(&stray->known, hash_text(name), 1);
    if (listing)
        closedir(listing);
}

static bool is_own_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink == 1 && status->st_uid == geteuid();
}

/* Returns a descriptor or -1. It looks before it opens, since opening a device has effects. */
static int open_own_file(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !is_own_file(&status))
        return -1;
    return openat(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

void stray_ktrace_claim(struct stray_ktrace *stray)
{
    DIR *listing = stray->name || stray->is_contested ? NULL : opendir(stray->folder);
    if (!listing)
        return;
    char *fresh = NULL;
    for (const char *name; (name = next_trace(listing));) {
        if (map_get(&stray->known, hash_text(name)))
            continue;
        stray->is_contested |= fresh != NULL;
        free(fresh);
        fresh = xstrdup(name);
    }
    stray->descriptor = fresh && !stray->is_contested ? open_own_file(dirfd(listing), fresh) : -1;
    if (stray->descriptor >= 0)
        stray->name = fresh;
    else
        free(fresh);
    closedir(listing);
}

void stray_ktrace_disown(struct stray_ktrace *stray)
{
    if (stray->name)
        close(stray->descriptor);
    free(stray->name);
    stray->name = NULL;
}

static int wait_until_finished(const struct stray_ktrace *stray, int64_t pause_ns,
                               struct stat *status)
{
    off_t size = -1;
    for (int pauses = 0; fstat(stray->descriptor, status) == 0; pauses++) {
        if (status->st_size == size || pauses == PAUSE_LIMIT)
            return 0;
        if (pauses > 0 && stray->must_be_still)
            return -1;
        size = status->st_size;
        uv_sleep((unsigned)(pause_ns / NS_PER_MS));
    }
    return -1;
}

/* Instruments' service keeps the file open for many minutes, so only truncation frees the space. */
static void remove_claimed(const struct stray_ktrace *stray, int64_t pause_ns)
{
    struct stat held, named;
    char *path = xasprintf("%s/%s", stray->folder, stray->name);
    if (wait_until_finished(stray, pause_ns, &held) == 0 && is_own_file(&held) &&
        lstat(path, &named) == 0 && named.st_ino == held.st_ino && named.st_dev == held.st_dev &&
        ftruncate(stray->descriptor, 0) == 0)
        unlink(path);
    free(path);
}

void stray_ktrace_remove(struct stray_ktrace *stray, int64_t pause_ns)
{
    if (stray->name)
        remove_claimed(stray, pause_ns);
    stray_ktrace_disown(stray);
    map_release(&stray->known);
    free(stray->folder);
}
