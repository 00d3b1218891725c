/* Linux's processes, from /proc. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/os/procfs.h"
#include "collectors/symbols/process_info.h"
#include "core/base/alloc.h"

static bool read_comm(int pid, uint64_t tid, char *name, size_t size)
{
    size_t length = procfs_read(pid, tid, "comm", name, size);
    name[length > 0 ? length - 1 : 0] = '\0'; /* over the newline */
    return name[0] != '\0';
}

static void describe_process(const struct xnu *xnu, int pid, struct process_facts *facts)
{
    (void)xnu;
    read_comm(pid, (uint64_t)pid, facts->name, sizeof facts->name);
    facts->main_tid = (uint64_t)pid;
}

static char *thread_name(const struct xnu *xnu, int pid, uint64_t tid)
{
    (void)xnu;
    char name[64];
    return read_comm(pid, tid, name, sizeof name) ? xstrdup(name) : NULL;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, struct mapping_event *mapping)
{
    char rights[5];
    uint64_t end;
    int path_at = 0;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping->start,
               &end, rights, &mapping->file_offset, &mapping->inode, &path_at) < 5)
        return false;
    mapping->size = end - mapping->start;
    /* Generated code has no file, and perf's own records call it this. */
    mapping->path = path_at > 0 && line[path_at] ? line + path_at : "//anon";
    return strchr(rights, 'x');
}

/* Returns false if the thread lists nothing, as one that has exited does. */
static bool scan_thread(int pid, uint64_t tid, mapping_visitor *visit, void *context)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%" PRIu64 "/maps", pid, tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool has_lines = false;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        struct mapping_event mapping = {.kind = MAPPING_ELF, .pid = pid};
        has_lines = true;
        if (parse_mapping(line, &mapping))
            visit(context, &mapping);
    }
    free(line);
    fclose(file);
    return has_lines;
}

/* The main thread may exit before the others, and takes /proc/PID/maps with it. */
static void scan(const struct xnu *xnu, int pid, mapping_visitor *visit, void *context)
{
    (void)xnu;
    if (scan_thread(pid, (uint64_t)pid, visit, context))
        return;
    size_t count;
    int *tids = procfs_list_threads(pid, &count);
    for (size_t i = 1; i < count && !scan_thread(pid, (uint64_t)tids[i], visit, context);)
        i++;
    free(tids);
}

static void thread_cpu_times(const struct xnu *xnu, int pid, struct map *times)
{
    (void)xnu;
    size_t count;
    int *tids = procfs_list_threads(pid, &count);
    for (size_t i = 0; i < count; i++) {
        char text[96];
        if (procfs_read(pid, (uint64_t)tids[i], "schedstat", text, sizeof text))
            map_put(times, (uint64_t)tids[i], strtoull(text, NULL, 10) + 1);
    }
    free(tids);
}

/* Thread ids do not tell here. perf reports every mapping after an exec, so that needs no scan. */
static bool is_same_program(const struct xnu *xnu, int pid, uint64_t tid)
{
    (void)xnu, (void)pid, (void)tid;
    return true;
}

const struct process_info procfs_process_info = {.describe_process = describe_process,
                                                 .thread_name = thread_name,
                                                 .thread_cpu_times = thread_cpu_times,
                                                 .scan = scan,
                                                 .is_same_program = is_same_program};
