/* A Mac's processes. The layout of the arguments is that of XNU's sysctl_procargsx(). */
#include <stdlib.h>
#include <string.h>

#include "collectors/os/proc_info.h"
#include "collectors/processes/probe.h"
#include "core/base/clock.h"

enum {
    SYSCTL_KERN = 1,
    SYSCTL_PROCARGS2 = 49,
    STATUS_ZOMBIE = 5,
    ANSWER_LIMIT = 1 << 20, /* ARG_MAX */
    FIRST_ANSWER_SIZE = 64 << 10,
};

static int *list(uint64_t *changes, size_t *count)
{
    (*changes)++;
    return os_list_pids(count);
}

static bool read_short_info(const struct xnu *xnu, int pid, struct short_info *info)
{
    return xnu->proc_pidinfo(pid, FLAVOR_SHORT_INFO, 0, info, sizeof *info) == sizeof *info &&
           info->status != STATUS_ZOMBIE;
}

/* Zeroed for another user's process, unless we are root. */
static struct rusage_v4 usage_of(const struct xnu *xnu, int pid)
{
    struct rusage_v4 usage;
    return xnu->proc_pid_rusage(pid, FLAVOR_RUSAGE_V4, &usage) == 0 ? usage : (struct rusage_v4){0};
}

static bool status(const struct xnu *xnu, int pid, struct process_status *status)
{
    struct short_info info;
    struct identifiers identifiers = {0};
    if (!read_short_info(xnu, pid, &info))
        return false;
    xnu->proc_pidinfo(pid, FLAVOR_IDENTIFIERS, 0, &identifiers, sizeof identifiers);
    memcpy(status->name, info.name, sizeof status->name - 1);
    status->parent_pid = (int)info.parent_pid;
    status->group = (int)info.group;
    status->program_id = identifiers.version;
    status->footprint_bytes = usage_of(xnu, pid).footprint_bytes;
    return true;
}

static void details(const struct xnu *xnu, int pid, struct process_details *details)
{
    struct short_info info = {0};
    details->has_uid = read_short_info(xnu, pid, &info);
    details->uid = info.uid;
    details->peak_bytes = usage_of(xnu, pid).peak_bytes;
}

static int64_t age_ns(const struct xnu *xnu, int pid)
{
    uint32_t numerator, denominator;
    xnu->timebase(&numerator, &denominator);
    uint64_t ticks = usage_of(xnu, pid).start_ticks;
    int64_t age = os_now_ns() - (int64_t)(ticks * numerator / denominator);
    return ticks && age >= 0 ? age : -1;
}

/*
 * The count, the program's path, NULs up to a multiple of 8 bytes, the arguments, the environment.
 * The padding is counted and not skipped: the first argument may be empty, and then one too few
 * would be seen, and the first variable taken for the last of them.
 */
void procargs_parse(const char *answer, size_t size, struct buffer *out)
{
    enum {
        KEY_SIZE = sizeof "executable_path=" - 1, /* the kernel leaves it out, after aligning */
    };
    int32_t count;
    if (size < sizeof count)
        return;
    memcpy(&count, answer, sizeof count);
    answer += sizeof count;
    size -= sizeof count;
    size_t start = (KEY_SIZE + strnlen(answer, size) + 1 + 7) / 8 * 8 - KEY_SIZE, end = start;
    for (; count > 0 && end < size; count--) {
        size_t length = strnlen(answer + end, size - end);
        if (end + length == size)
            break;
        end += length + 1;
    }
    if (end > start)
        buffer_add(out, answer + start, end - start);
}

/* A buffer that is too small gets the end of the environment, and no error: so it must not be full.
 */
static void arguments(const struct xnu *xnu, int pid, struct buffer *out)
{
    int name[] = {SYSCTL_KERN, SYSCTL_PROCARGS2, pid};
    bool is_cut = true;
    for (size_t room = FIRST_ANSWER_SIZE; is_cut && room <= ANSWER_LIMIT; room *= 16) {
        char *answer = xmalloc(room);
        size_t size = room;
        bool has_answer = xnu->sysctl(name, COUNT_OF(name), answer, &size, NULL, 0) == 0;
        is_cut = has_answer && size == room;
        if (has_answer && !is_cut)
            procargs_parse(answer, size, out);
        free(answer);
    }
}

const struct process_probe libproc_probe = {list, status, details, age_ns, arguments};
