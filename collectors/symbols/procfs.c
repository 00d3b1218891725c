/* Linux's processes, from /proc. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/symbols/process_info.h"
#include "core/base/alloc.h"

static bool read_comm(int pid, uint64_t tid, char *name, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%" PRIu64 "/comm", pid, tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t length = fread(name, 1, size, file);
    fclose(file);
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
    mapping->path = line + path_at;
    return strchr(rights, 'x') && path_at > 0 && *mapping->path;
}

static void scan(const struct xnu *xnu, int pid, mapping_visitor *visit, void *context)
{
    (void)xnu;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        struct mapping_event mapping = {.kind = MAPPING_ELF, .pid = pid};
        if (parse_mapping(line, &mapping))
            visit(context, &mapping);
    }
    free(line);
    fclose(file);
}

/* Thread ids do not tell here. perf reports every mapping after an exec, so that needs no scan. */
static bool is_same_program(const struct xnu *xnu, int pid, uint64_t tid)
{
    (void)xnu, (void)pid, (void)tid;
    return true;
}

const struct process_info procfs_process_info = {.describe_process = describe_process,
                                                 .thread_name = thread_name,
                                                 .scan = scan,
                                                 .is_same_program = is_same_program};
