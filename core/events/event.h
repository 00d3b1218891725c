/*
 * What a source can say. Events travel in a batch (core/events/batch.h), which owns everything that
 * they point to. An unknown float is NAN, and unknown text is NULL.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/clock.h"

enum {
    STACK_DEPTH_LIMIT = 4096,    /* readers refuse a deeper stack */
    NAME_LENGTH_LIMIT = 1 << 18, /* and a longer name, in bytes */
    CPU_LIMIT = 1024,            /* a CPU number from here up counts as unknown */
    CPU_UNKNOWN = -1,
    PID_UNKNOWN = -1,
};

/* Readers refuse a heavier sample. In nanoseconds it is 78 hours. */
#define SAMPLE_WEIGHT_LIMIT ((UINT64_C(1) << 48) - 1)

enum event_kind {
    /* These make up a run. They reach the model and recordings. */
    EVENT_FACT,
    EVENT_SAMPLE,
    EVENT_COVERED, /* the sampler was watching for this interval; no payload */
    EVENT_LOSS,    /* data of unknown size went missing in this interval; no payload */
    EVENT_CORE,
    EVENT_SYSTEM,
    EVENT_MARKER,
    EVENT_FRAMES,
    EVENT_ANCHORED, /* for this interval's samples, `clock_error_ns` replaces FACT_CLOCK_ERROR */

    /* A sentence for the user, in `notice`. It is shown, and not kept. */
    EVENT_NOTICE,

    /* These are for the symbolizer (collectors/symbols/symbolizer.h), and go no further. */
    EVENT_RAW_SAMPLE,
    EVENT_PROCESS_NAME, /* task.pid, task.name */
    EVENT_THREAD_NAME,  /* task.pid (may be unknown), task.tid, task.name */
    EVENT_FORK,         /* task.pid is new, with a copy of the images of task.parent_pid */
    EVENT_EXEC,         /* task.pid has lost its images, and is now task.name if that is known */
    EVENT_THREAD_EXIT,  /* task.tid */
    EVENT_EXIT,         /* task.pid */
    EVENT_MAP,
    EVENT_UNMAP, /* mapping.pid, mapping.start */
};

enum unit {
    UNIT_NONE,
    UNIT_NS,
    UNIT_CYCLES,
    UNIT_EVENTS,
};

enum scope {
    SCOPE_UNKNOWN,
    SCOPE_MACHINE,
    SCOPE_ATTACHED,
    SCOPE_LAUNCHED,
};

/* What is true of a whole run; the latest word counts. Recordings hold these numbers: only add. */
enum fact_key {
    FACT_START,        /* number: when the run began. Without it, the earliest event's time */
    FACT_END,          /* number: when it ended. Without it, the end of the latest event */
    FACT_WALL_CLOCK,   /* number: FACT_START in nanoseconds since 1970 */
    FACT_SOURCE,       /* text: "kperf", "xctrace", "sample", "perf" or "powermetrics" */
    FACT_UNIT,         /* number: enum unit */
    FACT_RATE,         /* number: samples a second on a busy core */
    FACT_EVENT,        /* text: the hardware event that triggers a sample */
    FACT_ESTIMATE,     /* number: 1 if the source can only estimate CPU time */
    FACT_SCOPE,        /* number: enum scope */
    FACT_TARGET,       /* text: the process or command that is watched; number: its pid */
    FACT_RUNS,         /* number: how often the launched command has been started */
    FACT_FRAME_SOURCE, /* text: "hitches", "commits", "metal-hud" or "feed" */
    FACT_FRAME_PERIOD, /* number: nanoseconds from one frame to the next */
    FACT_CLOCK_ERROR,  /* number: by how many nanoseconds a sample's time may be off */
    FACT_COUNT,
};

struct fact_event {
    enum fact_key key;
    const char *text;
    int64_t number;
};

/* What the two kinds of sample have in common. */
struct tick {
    uint64_t weight;       /* in the run's unit, for all `count` samples together */
    uint32_t count;        /* 1, unless the source has already added up equal samples */
    uint32_t instructions; /* since the thread's previous sample; both are 0 if unknown */
    uint32_t cycles;
    int16_t cpu;    /* or CPU_UNKNOWN */
    char core_kind; /* 'E', 'M', 'P' or 'S'; 0 if unknown */
};

struct sample_event {
    struct tick tick;
    uint32_t thread;        /* index into the batch's threads */
    uint32_t depth;         /* 0 is shown as [no stack] */
    const uint32_t *frames; /* indexes into the batch's frames, leaf first; samples may share it */
};

/* A sample as the kernel gives it. The symbolizer turns it into a sample_event. */
struct raw_sample_event {
    struct tick tick;
    int32_t pid;
    uint16_t kernel_depth;
    uint16_t user_depth;
    bool translated; /* the user pc lies in code that Rosetta made */
    uint64_t tid;
    uint64_t link; /* kperf's fix-up word, which may name the leaf's caller; 0 if none */
    const uint64_t *addresses; /* kernel, then user; each part is a pc, then return addresses */
};

enum clock_kind {
    CLOCK_KIND_UNKNOWN,
    CLOCK_KIND_MEASURED,
    CLOCK_KIND_REQUESTED,
    CLOCK_KIND_NOMINAL,
};

/* One CPU over the event's interval. */
struct core_reading {
    int16_t cpu;
    char kind;          /* as in struct tick */
    uint8_t cluster;    /* equal for the CPUs of one kind that share a clock */
    uint8_t clock_kind; /* enum clock_kind: what `mhz` is */
    float load;         /* 0 to 1 */
    float mhz;          /* the mean while the core was not idle */
    float requested_mhz;
};

enum thermal {
    THERMAL_UNKNOWN,
    THERMAL_NOMINAL,
    THERMAL_MODERATE,
    THERMAL_HEAVY,
    THERMAL_TRAPPING,
    THERMAL_SLEEPING,
};

enum memory_pressure {
    PRESSURE_UNKNOWN,
    PRESSURE_NORMAL,
    PRESSURE_WARNING,
    PRESSURE_CRITICAL,
};

/* The machine and the target over the event's interval. */
struct system_reading {
    uint8_t thermal;  /* enum thermal */
    uint8_t pressure; /* enum memory_pressure */
    float watts;
    float swapped_bytes_per_s;
    uint64_t footprint_bytes; /* of the target; 0 if unknown */
    uint64_t instructions;    /* of the target; both are 0 if unknown */
    uint64_t cycles;
};

enum marker_kind {
    MARKER_HITCH,
    MARKER_HANG,
    MARKER_COMMIT,
    MARKER_SIGNPOST,
};

/* The event's interval is how late a hitch was, and the whole length of the other kinds. */
struct marker_event {
    enum marker_kind kind;
    int32_t pid;     /* or PID_UNKNOWN */
    uint32_t frames; /* dropped; 0 if unknown */
    uint64_t tid;    /* 0 if unknown */
    int64_t lead_ns; /* work on the frame began this long before the interval */
    int64_t gpu_ns;  /* 0 if unknown */
    const char *label;
    bool is_in_trace; /* it was recorded with the samples, so their clock's error is its own too */
};

/* A frame source was watching for the event's interval. */
struct frames_event {
    int32_t presented; /* frames shown in it, or -1 if the source reports only the late ones */
};

struct task_event {
    int32_t pid;
    int32_t parent_pid;
    uint64_t tid;
    const char *name;
};

enum mapping_kind {
    MAPPING_ELF,          /* an executable range of a file */
    MAPPING_MACH_O,       /* `start` is the address of the header */
    MAPPING_SHARED_CACHE, /* `start` is the slid base of a dyld shared cache */
};

struct mapping_event {
    enum mapping_kind kind;
    int32_t pid;
    uint64_t start;
    uint64_t size; /* 0 if unknown */
    uint64_t file_offset;
    uint64_t inode; /* 0 if unknown */
    const char *path;
    const char *id; /* the UUID or build id, as in struct image */
};

struct event {
    enum event_kind kind;
    int64_t time_ns;     /* an interval's start */
    int64_t duration_ns; /* 0 for what happens in an instant */
    union {
        struct fact_event fact;
        struct sample_event sample;
        struct core_reading core;
        struct system_reading system;
        struct marker_event marker;
        struct frames_event frames;
        int64_t clock_error_ns;
        const char *notice;
        struct raw_sample_event raw;
        struct task_event task;
        struct mapping_event mapping;
    };
};

static inline struct range event_range(const struct event *event)
{
    return (struct range){event->time_ns, event->time_ns + event->duration_ns};
}
