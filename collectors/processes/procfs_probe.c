/* The fields are those of proc(5). */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "collectors/os/procfs.h"
#include "collectors/processes/probe.h"
#include "core/base/clock.h"
#include "core/base/hash.h"

enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_RESIDENT_PAGES = 24,
    STAT_CODE_END = 27,
    STAT_ARGUMENTS_START = 48,
    STAT_ARGUMENTS_END = 49,
    ARGUMENTS_SIZE = 256 << 10,
};

struct stat_line {
    char name[16];
    char state;
    uint64_t fields[STAT_ARGUMENTS_END + 1];
};

static bool read_stat(int pid, struct stat_line *stat)
{
    char line[1024];
    procfs_read(pid, (uint64_t)pid, "stat", line, sizeof line);
    char *name = strchr(line, '('), *next = strrchr(line, ')');
    if (!name || !next || next < name || strlen(next) < strlen(") S "))
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(next - name - 1), name + 1);
    stat->state = next[2];
    next += strlen(") S");
    for (size_t field = STAT_PARENT; field < COUNT_OF(stat->fields); field++)
        stat->fields[field] = strtoull(next, &next, 10);
    return true;
}

/* The last field of loadavg is the newest pid, and costs far less than a walk of /proc. */
static int *list(uint64_t *changes, size_t *count)
{
    char line[128] = "";
    FILE *file = fopen("/proc/loadavg", "re");
    const char *last = file && fgets(line, sizeof line, file) ? strrchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    uint64_t newest = last ? strtoull(last, NULL, 10) : 0;
    /* A pid is given out before it shows in /proc, so each is looked for twice. */
    if (newest && *changes == 2 * newest + 1)
        return NULL;
    *changes = 2 * newest + (*changes == 2 * newest);
    return os_list_pids(count);
}

static bool status(const struct xnu *xnu, int pid, struct process_status *status)
{
    (void)xnu;
    struct stat_line stat;
    /* A process shows as a zombie once its main thread has ended, though others may still run. */
    if (!read_stat(pid, &stat) || stat.state == 'X' ||
        (stat.state == 'Z' && stat.fields[STAT_THREADS] <= 1))
        return false;
    memcpy(status->name, stat.name, sizeof status->name);
    status->parent_pid = (int)stat.fields[STAT_PARENT];
    status->group = (int)stat.fields[STAT_GROUP];
    status->footprint_bytes = stat.fields[STAT_RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE);
    /* An exec moves the arguments. Their place is 0 amid one, and in another user's process. */
    if (stat.fields[STAT_ARGUMENTS_END])
        status->program_id =
            hash_pair(stat.fields[STAT_ARGUMENTS_START], stat.fields[STAT_CODE_END]);
    return true;
}

static void details(const struct xnu *xnu, int pid, struct process_details *details)
{
    (void)xnu;
    char text[4096];
    procfs_read(pid, (uint64_t)pid, "status", text, sizeof text);
    const char *uid = strstr(text, "\nUid:"), *peak = strstr(text, "\nVmHWM:");
    details->has_uid = uid && sscanf(uid, "\nUid: %*u %u", &details->uid) == 1;
    if (peak)
        details->peak_bytes = strtoull(peak + strlen("\nVmHWM:"), NULL, 10) * 1024;
}

static int64_t age_ns(const struct xnu *xnu, int pid)
{
    (void)xnu;
    struct stat_line stat;
    double uptime;
    if (!read_stat(pid, &stat) || uv_uptime(&uptime) < 0)
        return -1;
    double start = (double)stat.fields[STAT_START_TICKS] / (double)sysconf(_SC_CLK_TCK);
    return (int64_t)(fmax(uptime - start, 0) * (double)NS_PER_S);
}

static void arguments(const struct xnu *xnu, int pid, struct buffer *out)
{
    (void)xnu;
    char *text = xmalloc(ARGUMENTS_SIZE);
    size_t size = procfs_read(pid, (uint64_t)pid, "cmdline", text, ARGUMENTS_SIZE);
    if (size)
        buffer_add(out, text, size + (text[size - 1] != '\0'));
    free(text);
}

const struct process_probe procfs_probe = {list, status, details, age_ns, arguments};
