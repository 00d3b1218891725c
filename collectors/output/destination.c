#include "collectors/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/os/user.h"
#include "collectors/output/outlet.h"
#include "core/base/text.h"

enum {
    LINK_LIMIT = 32,
    NAME_ATTEMPTS = 100,
};

bool destination_is_stream(const char *path)
{
    return strcmp(path, "-") == 0 || text_starts_with(path, "/proc/self/fd/") ||
           (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/"));
}

/* Opening these by name would start at the beginning of a redirected file, or fail for a socket. */
static int descriptor_named(const char *path)
{
    const char *number = text_base_name(path);
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if ((text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")) &&
        *number && strlen(number) < 8 && !number[strspn(number, "0123456789")])
        return (int)strtol(number, NULL, 10);
    return -1;
}

int destination_fail(const struct destination *destination, int cause, struct error *error)
{
    return error_set(error, "cannot write %s: %s", destination->label, outlet_strerror(cause));
}

static bool is_trusted(const struct stat *status)
{
    return geteuid() != 0 || status->st_uid == 0 || status->st_uid == user_invoking().uid;
}

static int refuse_foreign(const struct destination *destination, const char *what,
                          struct error *error)
{
    return error_set(error,
                     "will not write %s as root, through a %s that belongs to another user; "
                     "choose another path",
                     destination->label, what);
}

static void set_name(struct destination *destination, char *name)
{
    free(destination->name);
    destination->name = name;
}

/*
 * Root holds each folder open and takes one part of the path at a time, so that nobody can swap a
 * part for a link once it has been looked at. Returns the length of the part to look at next.
 */
static size_t next_part(const char *name)
{
    if (geteuid() != 0)
        return strlen(name);
    return name[0] == '/' ? 1 : strcspn(name, "/");
}

static int enter_folder(struct destination *destination, const char *part, const char *rest)
{
    int folder = openat(destination->folder, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -1;
    if (destination->folder != AT_FDCWD)
        close(destination->folder);
    destination->folder = folder;
    rest += strspn(rest, "/");
    set_name(destination, xstrdup(*rest ? rest : "."));
    return 0;
}

static int follow_link(struct destination *destination, const char *part, const char *rest)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(destination->folder, part, target, sizeof target - 1);
    if (length < 0)
        return -1;
    target[length] = '\0';
    int kept = target[0] == '/' ? 0 : (int)(text_base_name(part) - part);
    set_name(destination, xasprintf("%.*s%s%s", kept, part, target, rest));
    return 0;
}

/* Leaves `folder` and `name` at something that is no link, or that does not exist. */
static int resolve(struct destination *destination, struct error *error)
{
    struct stat *status = &destination->former;
    for (int links = 0; links <= LINK_LIMIT;) {
        size_t length = next_part(destination->name);
        const char *rest = destination->name + length;
        char *part = xstrndup(destination->name, length);
        destination->existed = fstatat(destination->folder, part, status, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_link = destination->existed && S_ISLNK(status->st_mode);
        bool has_arrived = !is_link && !*rest;
        int result = 0;
        if (is_link && !is_trusted(status))
            result = refuse_foreign(destination, "link", error);
        else if (is_link ? follow_link(destination, part, rest) < 0
                         : !has_arrived && enter_folder(destination, part, rest) < 0)
            result = destination_fail(destination, errno, error);
        free(part);
        if (result < 0 || has_arrived)
            return result;
        links += is_link;
    }
    return destination_fail(destination, ELOOP, error);
}

static int open_special(struct destination *destination, struct error *error)
{
    if (!is_trusted(&destination->former))
        return refuse_foreign(destination, "pipe or device", error);
    destination->descriptor = openat(destination->folder, destination->name,
                                     O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    struct stat opened;
    if (destination->descriptor < 0 || fstat(destination->descriptor, &opened) < 0)
        return destination_fail(destination, errno, error);
    if (S_ISREG(opened.st_mode) || !is_trusted(&opened)) /* swapped since we looked */
        return refuse_foreign(destination, "file", error);
    set_name(destination, NULL);
    return 0;
}

static int open_temporary(struct destination *destination, struct error *error)
{
    const char *name = destination->name;
    if (destination->existed ? faccessat(destination->folder, name, W_OK, 0) < 0
                             : faccessat(destination->folder, name, F_OK, 0) < 0 && errno != ENOENT)
        return destination_fail(destination, errno, error);

    bool keeps_mode = destination->existed && is_trusted(&destination->former);
    mode_t mode = keeps_mode ? destination->former.st_mode & 0777 : 0666;
    int cause = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && cause == EEXIST; attempt++) {
        char *temporary = xasprintf("%.*s.xctop-%d-%d", (int)(text_base_name(name) - name), name,
                                    (int)getpid(), attempt);
        destination->descriptor =
            openat(destination->folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (destination->descriptor >= 0) {
            destination->temporary = temporary;
            if (keeps_mode)
                fchmod(destination->descriptor, mode);
            user_give(destination->descriptor);
            return 0;
        }
        cause = errno;
        free(temporary);
    }
    return destination_fail(destination, cause, error);
}

static int open_path(struct destination *destination, const char *path, struct error *error)
{
    int inherited = descriptor_named(path);
    if (inherited >= 0) {
        destination->descriptor = fcntl(inherited, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        destination->existed = fstat(inherited, &destination->former) == 0;
        return destination->descriptor < 0 ? destination_fail(destination, errno, error) : 0;
    }
    destination->name = xstrdup(path);
    if (resolve(destination, error) < 0)
        return -1;
    if (destination->existed && S_ISDIR(destination->former.st_mode))
        return destination_fail(destination, EISDIR, error);
    if (destination->existed && !S_ISREG(destination->former.st_mode))
        return open_special(destination, error);
    return open_temporary(destination, error);
}

int destination_open(struct destination *destination, const char *path, struct error *error)
{
    *destination = (struct destination){
        .descriptor = -1,
        .folder = AT_FDCWD,
        .label = xstrdup(strcmp(path, "-") == 0 ? "standard output" : path),
    };
    if (open_path(destination, path, error) == 0)
        return 0;
    destination_close(destination);
    return -1;
}

/* The path may end in a link that leads to nothing yet. */
static bool identify_absent(const char *path, struct file_identity *identity)
{
    struct destination place = {
        .descriptor = -1, .folder = AT_FDCWD, .label = xstrdup(path), .name = xstrdup(path)};
    struct error ignored;
    struct stat status;
    bool is_known = resolve(&place, &ignored) == 0;
    const char *name = text_base_name(place.name);
    char *folder = xasprintf("%.*s.", (int)(name - place.name), place.name);
    is_known = is_known && fstatat(place.folder, folder, &status, 0) == 0;
    if (is_known) {
        *identity = (struct file_identity){.device = status.st_dev, .inode = status.st_ino};
        snprintf(identity->name, sizeof identity->name, "%s", name);
    }
    free(folder);
    destination_close(&place);
    return is_known;
}

bool destination_identify(const char *path, struct file_identity *identity)
{
    struct stat status;
    int inherited = descriptor_named(path);
    if ((inherited >= 0 ? fstat(inherited, &status) : stat(path, &status)) < 0)
        return errno == ENOENT && identify_absent(path, identity);
    *identity = (struct file_identity){.device = status.st_dev, .inode = status.st_ino};
    return S_ISREG(status.st_mode);
}

bool destination_has_reader(const struct destination *destination)
{
    return destination->existed && !S_ISREG(destination->former.st_mode);
}

int destination_publish(struct destination *destination)
{
    if (!destination->temporary)
        return 0;
    /* Some file systems report a full disk only now. Others cannot sync at all. */
    if (destination->existed && fsync(destination->descriptor) < 0 && errno != EINVAL &&
        errno != ENOTSUP)
        return errno;
    if (renameat(destination->folder, destination->temporary, destination->folder,
                 destination->name) < 0)
        return errno;
    free(destination->temporary);
    destination->temporary = NULL;
    return 0;
}

void destination_withdraw(struct destination *destination)
{
    if (destination->name && !destination->temporary && !destination->existed)
        unlinkat(destination->folder, destination->name, 0);
}

void destination_close(struct destination *destination)
{
    if (destination->temporary)
        unlinkat(destination->folder, destination->temporary, 0);
    if (destination->descriptor >= 0)
        close(destination->descriptor);
    if (destination->folder != AT_FDCWD)
        close(destination->folder);
    free(destination->label);
    free(destination->name);
    free(destination->temporary);
    *destination = (struct destination){.descriptor = -1, .folder = AT_FDCWD};
}
