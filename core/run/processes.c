#include "core/run/processes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"

/* What has ended this lately is still on the screen, however short it was. */
#define RECENT_NS (30 * NS_PER_S)

enum {
    SHORTEST_CUT_NAME = 15,
    BYTES_BESIDE = 96, /* a process's place in the array and the map, and malloc's own */
};

static uint64_t identity_of(int64_t pid, const char *name, size_t length)
{
    return hash_pair((uint64_t)pid,
                     hash_bytes(name, length < SHORTEST_CUT_NAME ? length : SHORTEST_CUT_NAME));
}

uint64_t process_identity(int64_t pid, const char *name)
{
    return identity_of(pid, name, strlen(name));
}

static struct known_process *copy_of(const struct process_event *event, int64_t seen_ns)
{
    const char *texts[] = {event->name, event->label, event->command, event->user};
    size_t bytes = sizeof(struct known_process);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bytes += texts[i] ? strlen(texts[i]) + 1 : 0;
    struct known_process *copy = xmalloc(bytes);
    *copy = (struct known_process){*event, seen_ns, bytes + BYTES_BESIDE};
    const char **fields[] = {&copy->is.name, &copy->is.label, &copy->is.command, &copy->is.user};
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i]) {
            *fields[i] = next;
            next = stpcpy(next, texts[i]) + 1;
        }
    }
    return copy;
}

/* A Linux program may have renamed itself before it was read, and its label has the first name. */
static void index_process(struct processes *processes, size_t index)
{
    const struct process_event *process = &processes->items[index]->is;
    map_put(&processes->places, process_identity(process->pid, process->name), index + 1);
    if (!process->label)
        return;
    uint64_t alias = identity_of(process->pid, process->label, strcspn(process->label, " "));
    if (!map_get(&processes->places, alias))
        map_put(&processes->places, alias, index + 1);
}

/* With NULL, it leaves a hole. */
static void replace(struct processes *processes, size_t index, struct known_process *fresh)
{
    struct known_process *old = processes->items[index];
    processes->bytes += (fresh ? fresh->bytes : 0) - (old ? old->bytes : 0);
    processes->items[index] = fresh;
    free(old);
}

struct ranked {
    int standing; /* 0 long ended, 1 lately ended, 2 running */
    int64_t age_ns;
    size_t index;
};

static int least_wanted_first(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    if (a->standing != b->standing)
        return a->standing - b->standing;
    return COMPARE(a->age_ns, b->age_ns);
}

static struct ranked *rank(const struct processes *processes, int64_t now_ns)
{
    struct ranked *ranked = xcalloc(processes->count, sizeof *ranked);
    for (size_t i = 0; i < processes->count; i++) {
        const struct known_process *process = processes->items[i];
        int standing = process->is.has_ended ? now_ns - process->seen_ns < RECENT_NS : 2;
        ranked[i] = (struct ranked){standing, process->is.age_ns, i};
    }
    qsort(ranked, processes->count, sizeof *ranked, least_wanted_first);
    return ranked;
}

static void close_holes(struct processes *processes)
{
    size_t kept = 0;
    map_release(&processes->places);
    for (size_t i = 0; i < processes->count; i++) {
        if (processes->items[i]) {
            processes->items[kept] = processes->items[i];
            index_process(processes, kept++);
        }
    }
    processes->count = kept;
}

/* The shortest-lived go first, so a long build keeps its slowest steps. */
static void shed(struct processes *processes, int64_t now_ns)
{
    size_t target_bytes = processes->budget_bytes / 4 * 3;
    struct ranked *ranked = rank(processes, now_ns);
    for (size_t i = 0; i < processes->count && processes->bytes > target_bytes; i++) {
        const struct known_process *process = processes->items[ranked[i].index];
        struct process_event brief = process->is;
        brief.command = NULL;
        if (process->is.command && process->is.has_ended)
            replace(processes, ranked[i].index, copy_of(&brief, process->seen_ns));
    }
    for (size_t i = 0; i < processes->count && processes->bytes > target_bytes; i++)
        replace(processes, ranked[i].index, NULL);
    free(ranked);
    close_holes(processes);
}

static struct known_process *find(const struct processes *processes, uint64_t identity)
{
    uint64_t place = map_get(&processes->places, identity);
    return place ? processes->items[place - 1] : NULL;
}

void processes_add(struct processes *processes, const struct event *event)
{
    struct known_process *fresh = copy_of(&event->process, event->time_ns);
    uint64_t identity = process_identity(fresh->is.pid, fresh->is.name);
    const struct known_process *old = find(processes, identity);
    size_t index = processes->count;
    if (old && process_identity(old->is.pid, old->is.name) == identity) {
        index = map_get(&processes->places, identity) - 1;
        fresh->is.folded_weight += old->is.folded_weight;
    } else {
        processes->items = xreserve(processes->items, &processes->capacity, ++processes->count,
                                    sizeof(struct known_process *));
        processes->items[index] = NULL;
    }
    replace(processes, index, fresh);
    index_process(processes, index);
    if (processes->bytes > processes->budget_bytes)
        shed(processes, event->time_ns);
}

void processes_add_folded(struct processes *processes, const struct map *folded)
{
    for (size_t i = 0; i < folded->capacity; i++) {
        const struct map_entry *entry = &folded->entries[i];
        struct known_process *process = entry->value ? find(processes, entry->key) : NULL;
        if (process)
            process->is.folded_weight += entry->value;
    }
}

const struct known_process *processes_find(const struct processes *processes, int64_t pid,
                                           const char *name)
{
    return find(processes, process_identity(pid, name));
}

const char *processes_label(const struct processes *processes, int64_t pid, const char *name)
{
    const struct known_process *process = processes_find(processes, pid, name);
    return process && process->is.label ? process->is.label : name;
}

char *task_title(const struct processes *processes, const struct catalog_thread *thread,
                 const char *thread_name)
{
    if (thread_name)
        return xasprintf(thread->tid ? "%s (%" PRIu64 ")" : "%s", thread_name, thread->tid);
    return xasprintf(thread->pid > 0 ? "%s (%" PRId64 ")" : "%s",
                     processes_label(processes, thread->pid, thread->process_name), thread->pid);
}

struct range process_life(const struct known_process *process, int64_t now_ns)
{
    return (struct range){
        process->is.age_ns < 0 ? 0 : process->seen_ns - process->is.age_ns,
        process->is.has_ended ? process->seen_ns : time_later(process->seen_ns, now_ns),
    };
}

void processes_describe(const struct processes *processes, struct batch *batch)
{
    for (size_t i = 0; i < processes->count; i++)
        batch_add_process(batch, processes->items[i]->seen_ns, &processes->items[i]->is);
}

void processes_release(struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++)
        free(processes->items[i]);
    free(processes->items);
    map_release(&processes->places);
}
