/* An Apple chip's cores and clock tables, and what IOReport's channels say about them. */
#pragma once

#include <stddef.h>

#include "collectors/cpu/steps.h"

enum {
    CHIP_CPU_LIMIT = 128,
    CHIP_TABLE_LIMIT = 256, /* a table's number is one byte */
    CHIP_DOMAIN_LIMIT = 32,
};

struct chip_cpu {
    int cpu; /* the kernel's number for it */
    int cluster;
    int die;
    char type; /* in the device tree and in channel names: 'E', 'M' or 'P' */
    char kind; /* what Apple calls it: a 'P' is an 'S' from the M5 on */
};

struct clock_table {
    unsigned count;
    float mhz[STEP_LIMIT];
};

struct clock_domain {
    char name[17]; /* that of the cluster's channel */
    uint8_t table;
};

/* Zeroed, it has no cores. */
struct chip {
    struct chip_cpu cpus[CHIP_CPU_LIMIT];
    size_t cpu_count;
    struct clock_table tables[CHIP_TABLE_LIMIT];
    struct clock_table gpu_table;
    struct clock_domain domains[CHIP_DOMAIN_LIMIT];
    size_t domain_count;
};

/* The ticks that one channel counted in each of its states. */
struct channel {
    char name[64];
    bool is_cluster; /* the same name can be a core's and a cluster's */
    double idle;
    unsigned step_count; /* of its clock table, going by the names of its states */
    unsigned steps_seen;
    double ticks[STEP_LIMIT];
};

/* Ignores a node that makes no sense, and keeps the rest in the order of die and number. */
void chip_add_cpu(struct chip *chip, struct chip_cpu cpu);

#define CHIP_GPU_TABLE "voltage-states9"

/* Takes the power manager's `perf-domains`, a `voltage-statesN-sram` or CHIP_GPU_TABLE. */
void chip_add_property(struct chip *chip, const char *key, const uint8_t *bytes, size_t size);

/* Gives the cores the initials of sysctl's performance levels, fastest first: "SPE". */
void chip_name_kinds(struct chip *chip, const char *initials);

void channel_add_state(struct channel *channel, const char *state, int64_t ticks);

/* Writes a reading for each of the chip's `cpus`, in their order. */
void chip_read_cores(const struct chip *chip, const struct channel *channels, size_t count,
                     struct core_reading *cores);
