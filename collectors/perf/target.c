#include "collectors/perf/target.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/helpers.h"

enum {
    /* Past this many counters for one process, it is cheaper to sample all and keep its part. */
    FEEDER_LIMIT = 512,
    /* A thread can start while others are attached to. Each pass finds fewer such. */
    PASS_LIMIT = 4,
};

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(int pid, const char *file)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, file);
    return path;
}

/* The next number among the names in a folder of /proc, or 0 at its end, where it is closed. */
static int next_id(DIR *folder)
{
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            return id;
    }
    closedir(folder);
    return 0;
}

static size_t count_threads(int pid)
{
    size_t count = 0;
    for (DIR *tasks = opendir(proc_path(pid, "task").text); next_id(tasks);)
        count++;
    return count;
}

/* Whether the process is still our launch helper, waiting to exec the command. */
static bool is_held(int pid)
{
    FILE *file = fopen(proc_path(pid, "cmdline").text, "re");
    if (!file)
        return false;
    char *argument = NULL;
    size_t capacity = 0;
    int count = 0;
    while (count < 2 && getdelim(&argument, &capacity, '\0', file) > 0)
        count++;
    bool held = count == 2 && strcmp(argument, HELPER_LAUNCH) == 0;
    free(argument);
    fclose(file);
    return held;
}

/* Returns 0 if some thread is followed now, or else why none is. */
static int follow_process(struct perf_target *target, int pid, bool after_exec)
{
    int outcome = ESRCH;
    bool found_more = true;
    for (int pass = 0; pass < PASS_LIMIT && found_more; pass++) {
        found_more = false;
        DIR *tasks = opendir(proc_path(pid, "task").text);
        for (int tid; (tid = next_id(tasks));) {
            if (perf_threads_has(&target->decoder.threads, tid))
                continue;
            int failure = counters_follow(&target->counters, tid, after_exec);
            if (failure != ESRCH && outcome != 0)
                outcome = failure;
            found_more |= failure == 0;
            target->missed_threads += failure == EMFILE && pass == 0;
            if (failure == 0)
                perf_threads_add(&target->decoder.threads, tid);
        }
    }
    return outcome;
}

static bool descends_from(int pid, int ancestor)
{
    struct os_process process;
    while (pid > 1 && pid != ancestor && os_describe_process(pid, &process) == 0)
        pid = process.parent_pid;
    return pid == ancestor;
}

static int follow_command(struct perf_target *target, int pid)
{
    if (is_held(pid))
        return follow_process(target, pid, true);

    /* After a pause it is running already, and may have started others. */
    int outcome = follow_process(target, pid, false);
    DIR *processes = opendir("/proc");
    for (int other; (other = next_id(processes));)
        if (other != pid && descends_from(other, pid))
            follow_process(target, other, false);
    return outcome;
}

static void follow_own_processes(struct perf_target *target)
{
    DIR *processes = opendir("/proc");
    for (int pid; (pid = next_id(processes));) {
        struct stat status;
        if (!perf_threads_has(&target->decoder.threads, pid) &&
            stat(proc_path(pid, "task").text, &status) == 0 && status.st_uid == geteuid())
            follow_process(target, pid, false);
    }
}

static void tell_of_missed(struct perf_target *target, struct batch *batch)
{
    if (target->missed_threads == 0 || target->has_told_of_missed)
        return;
    target->has_told_of_missed = true;
    batch_add_notice(batch,
                     "%zu threads are not sampled, since each takes %zu descriptors; raise "
                     "`ulimit -Hn`, or run xctop with sudo",
                     target->missed_threads, target->counters.ring_count);
}

static void tell_of_rights(const struct perf_target *target, struct batch *batch)
{
    bool sees_kernel = !target->counters.attributes.exclude_kernel;
    if (target->is_own_processes)
        batch_add_notice(
            batch, "sampling only your own processes%s; for more, " SAMPLING_EVENT_MORE_RIGHTS,
            sees_kernel ? "" : ", and not the kernel");
    else if (!sees_kernel)
        batch_add_notice(
            batch, "time in the kernel is not sampled; for that, " SAMPLING_EVENT_MORE_RIGHTS);
}

static int explain(int failure, int pid, struct error *error)
{
    if (failure == EACCES || failure == EPERM)
        return error_set(error,
                         "process %d is another user's, or is protected; run xctop with sudo", pid);
    if (failure == EMFILE)
        return error_set(error, "perf_event needs more descriptors; raise `ulimit -Hn`");
    return error_set(error, "cannot sample process %d: %s", pid, strerror(failure));
}

static bool is_best_sampled_by_cpu(const struct sampling_event *event, enum target_kind kind,
                                   int pid)
{
    if (!event->sees_machine || kind == TARGET_COMMAND)
        return false;
    return kind == TARGET_MACHINE ||
           count_threads(pid) * (size_t)sysconf(_SC_NPROCESSORS_CONF) > FEEDER_LIMIT;
}

int perf_target_open(struct perf_target *target, const struct sampling_event *event,
                     enum target_kind kind, int pid, struct batch *batch, struct error *error)
{
    bool by_cpu = is_best_sampled_by_cpu(event, kind, pid);
    if (counters_open(&target->counters, event, by_cpu, error) < 0)
        return -1;
    target->decoder.only_pid = kind == TARGET_PROCESS ? pid : 0;
    target->decoder.may_have_duplicates = !by_cpu;
    target->is_own_processes = !by_cpu && kind == TARGET_MACHINE;

    int failure = 0;
    if (target->is_own_processes)
        follow_own_processes(target);
    else if (kind == TARGET_COMMAND)
        failure = follow_command(target, pid);
    else if (!by_cpu)
        failure = follow_process(target, pid, false);
    /* That the target has gone is no failure, and the session sees it for itself. */
    if (failure && failure != ESRCH)
        return explain(failure, pid, error);

    tell_of_rights(target, batch);
    tell_of_missed(target, batch);
    return 0;
}

void perf_target_refresh(struct perf_target *target, struct batch *batch)
{
    counters_prune(&target->counters);
    if (target->is_own_processes)
        follow_own_processes(target);
    tell_of_missed(target, batch);
}

void perf_target_close(struct perf_target *target)
{
    counters_close(&target->counters);
    perf_decoder_release(&target->decoder);
}
