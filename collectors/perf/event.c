#include "collectors/perf/event.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "collectors/perf/records.h"

#define SCHED_WAKING "/sys/kernel/tracing/events/sched/sched_waking/"

struct named_event {
    const char *name;
    uint32_t type;
    uint64_t config;
    enum unit unit;
    const char *description;
};

static const struct named_event events[] = {
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, UNIT_NS, "CPU time (the default)"},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, UNIT_EVENTS, "page faults"},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, UNIT_CYCLES, "clock cycles"},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, UNIT_EVENTS,
     "retired instructions"},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, UNIT_EVENTS,
     "retired branches"},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, UNIT_EVENTS,
     "mispredicted branches"},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, UNIT_EVENTS,
     "accesses to the cache, usually its last level"},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, UNIT_EVENTS,
     "misses in that cache"},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
     UNIT_CYCLES, "cycles spent waiting for instructions"},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
     UNIT_CYCLES, "cycles spent waiting for data or a free unit"},
};

int sampling_event_open(const struct perf_event_attr *attributes, int tid, int cpu)
{
    /* The kernel writes to the attributes when it does not like their size. */
    struct perf_event_attr copy = *attributes;
    return (int)syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Enough for a dozen frames, and less where all CPUs together would copy over 16 MB a second. */
static uint32_t stack_copy_size(unsigned rate_hz)
{
    uint64_t samples = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * rate_hz;
    return !record_register_mask() ? 0 : samples <= 8000 ? 2048 : samples <= 16000 ? 1024 : 512;
}

static struct perf_event_attr describe(const struct named_event *event, unsigned rate_hz)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = event->type,
        .config = event->config,
        .freq = 1,
        .sample_freq = rate_hz,
        .sample_type = RECORD_FIELDS | (record_register_mask() ? STACK_FIELDS : 0),
        .sample_regs_user = record_register_mask(),
        .sample_stack_user = stack_copy_size(rate_hz),
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .disabled = 1,
        .exclude_idle = event->type == PERF_TYPE_SOFTWARE, /* most PMUs refuse it */
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };
}

/* Returns 0 or an errno. */
static int attempt(const struct perf_event_attr *attributes, int tid)
{
    int descriptor = sampling_event_open(attributes, tid, sched_getcpu());
    if (descriptor < 0)
        return errno;
    close(descriptor);
    return 0;
}

static bool is_refusal(int failure)
{
    return failure == EACCES || failure == EPERM;
}

/* Asks for less and less, until the kernel agrees. Returns 0 or an errno. */
static int negotiate(struct sampling_event *chosen)
{
    struct perf_event_attr *attributes = &chosen->attributes;
    int failure = attempt(attributes, -1);
    if (failure == EINVAL) {
        attributes->build_id = 0; /* before Linux 5.12 */
        failure = attempt(attributes, -1);
    }
    chosen->sees_machine = failure == 0;
    if (is_refusal(failure))
        failure = attempt(attributes, 0);
    if (is_refusal(failure)) {
        attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
        attributes->exclude_hv = 1;
        failure = attempt(attributes, 0);
    }
    return failure;
}

/* The number after `label` in the first line that has `key`; 0 if there is none. */
static unsigned long read_number(const char *path, const char *key, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char line[256];
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, key) ? strstr(line, label) : NULL;
    fclose(file);
    return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

struct perf_event_attr sampling_event_switches(const struct sampling_event *ticks)
{
    const struct perf_event_attr *like = &ticks->attributes;
    struct perf_event_attr attributes = {
        .size = like->size,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = RECORD_FIELDS,
        .context_switch = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = like->clockid,
        .disabled = 1,
        .exclude_kernel = like->exclude_kernel,
        .exclude_callchain_kernel = like->exclude_kernel,
        .exclude_hv = 1,
    };
    /* A switch happens in the kernel, so without the right to that there would be no sample. */
    if (!like->exclude_kernel) {
        attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        attributes.sample_type = like->sample_type;
        attributes.sample_regs_user = like->sample_regs_user;
        attributes.sample_stack_user = like->sample_stack_user;
    }
    return attributes;
}

bool sampling_event_wakeups(const struct sampling_event *ticks, struct perf_event_attr *attributes,
                            unsigned *woken_at)
{
    *woken_at = (unsigned)read_number(SCHED_WAKING "format", " pid;", "offset:");
    *attributes = (struct perf_event_attr){
        .size = sizeof *attributes,
        .type = PERF_TYPE_TRACEPOINT,
        .config = read_number(SCHED_WAKING "id", "", ""),
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = ticks->attributes.clockid,
        .disabled = 1,
    };
    return ticks->sees_machine && attributes->config && *woken_at;
}

static int explain(int failure, const struct named_event *event, unsigned rate_hz,
                   struct error *error)
{
    if (is_refusal(failure))
        return error_set(error, "this user may not use perf_event; " SAMPLING_EVENT_MORE_RIGHTS
                                " (a container also needs --cap-add PERFMON)");
    unsigned long highest = read_number("/proc/sys/kernel/perf_event_max_sample_rate", "", "");
    if (highest && rate_hz > highest)
        return error_set(error,
                         "this kernel takes at most %lu samples a second; lower -F, or raise "
                         "kernel.perf_event_max_sample_rate",
                         highest);
    if (event->type == PERF_TYPE_HARDWARE)
        return error_set(error,
                         "this CPU cannot sample on %s, or a virtual machine hides its counters; "
                         "`-e list` shows what it can",
                         event->name);
    return error_set(error, "perf_event does not work in this kernel: %s", strerror(failure));
}

static int try_event(struct sampling_event *chosen, const struct named_event *event,
                     const struct request *request, struct error *error)
{
    unsigned rate_hz = request->rate_hz ? request->rate_hz : DEFAULT_RATE_HZ;
    *chosen = (struct sampling_event){
        .attributes = describe(event, rate_hz),
        .rate_hz = rate_hz,
        .unit = event->unit,
        .depth_limit = (unsigned)read_number("/proc/sys/kernel/perf_event_max_stack", "", "")};
    int failure = negotiate(chosen);
    if (failure)
        return explain(failure, event, rate_hz, error);
    /* Only now, because the kernel checks a rate against its limit, but not a period. */
    if (event->unit == UNIT_NS) {
        chosen->attributes.freq = 0;
        chosen->attributes.sample_period = sampling_period(NS_PER_S, rate_hz);
    }
    return 0;
}

int sampling_event_choose(struct sampling_event *chosen, const struct request *request,
                          struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (!request->event || strcmp(request->event, events[i].name) == 0)
            return try_event(chosen, &events[i], request, error);
    return error_set(error, "perf has no event named %s; `-e list` shows those that it has",
                     request->event);
}

int sampling_event_list(const struct request *request, struct error *error)
{
    struct sampling_event chosen;
    if (try_event(&chosen, &events[0], request, error) < 0)
        return -1;
    bool has_counters = false;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (try_event(&chosen, &events[i], request, error) < 0)
            continue;
        printf("%-24s %s\n", events[i].name, events[i].description);
        has_counters |= events[i].type == PERF_TYPE_HARDWARE;
    }
    if (!has_counters)
        printf("\nThis machine shows no hardware counters; most virtual machines hide them.\n");
    return 0;
}
