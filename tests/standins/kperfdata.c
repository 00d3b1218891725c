/*
 * A shared library that stands in for kperfdata.framework, with a few of an M1's events. The calls
 * are private; their shapes and error numbers are those that programs in the wild rely on.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    BAD_ARGUMENT = 1,
    BUFFER_TOO_SMALL = 4,
    CONFLICTING_EVENTS = 12,
    MUST_BE_FORCED = 13,
    CONFIGURABLE_COUNT = 8,
    FIXED_SLOTS = 0x3,
};

struct event {
    const char *name;
    uint64_t number;
    uint32_t slots;
    const char *description;
};

static const struct event events[] = {
    {"BRANCH_MISPRED_NONSPEC", 0xcb, 0xe0, "Branches that retired mispredicted"},
    {"CORE_ACTIVE_CYCLE", 0x02, 0x3fc, "Cycles in which the core was awake"},
    {"FIXED_CYCLES", 0, 0x1, NULL},
    {"FIXED_INSTRUCTIONS", 0, 0x2, NULL},
    {"INST_ALL", 0x8c, 0x80, "Instructions that retired"},
    {"INST_BRANCH", 0x8d, 0xe0, "Branches that retired"},
    {"L1D_CACHE_MISS_LD", 0xa3, 0x3fc, "Loads that missed the first data cache"},
    {"NOT_ON_THE_ALLOW_LIST", 0x1ff, 0x3fc, NULL},
};

#define EVENT_COUNT (sizeof events / sizeof *events)

struct config {
    int is_forced;
    uint32_t taken; /* slots */
    uint64_t words[CONFIGURABLE_COUNT];
};

int kpep_db_create(const char *cpu, void **database);
void kpep_db_free(void *database);
int kpep_db_events_count(void *database, size_t *count);
int kpep_db_events(void *database, const struct event **list, size_t size);
int kpep_event_name(const struct event *event, const char **name);
int kpep_event_description(const struct event *event, const char **description);
int kpep_config_create(void *database, struct config **config);
void kpep_config_free(struct config *config);
int kpep_config_force_counters(struct config *config);
int kpep_config_add_event(struct config *config, const struct event **event, uint32_t user_only,
                          uint32_t *conflicts);
int kpep_config_kpc_classes(const struct config *config, uint32_t *classes);
int kpep_config_kpc_count(const struct config *config, size_t *count);
int kpep_config_kpc(const struct config *config, uint64_t *words, size_t size);

int kpep_db_create(const char *cpu, void **database)
{
    if (cpu)
        return BAD_ARGUMENT;
    *database = malloc(1);
    return 0;
}

void kpep_db_free(void *database)
{
    free(database);
}

int kpep_db_events_count(void *database, size_t *count)
{
    *count = EVENT_COUNT;
    return database ? 0 : BAD_ARGUMENT;
}

int kpep_db_events(void *database, const struct event **list, size_t size)
{
    if (size < EVENT_COUNT * sizeof(void *))
        return BUFFER_TOO_SMALL;
    for (size_t i = 0; i < EVENT_COUNT; i++)
        list[i] = &events[i];
    return database ? 0 : BAD_ARGUMENT;
}

int kpep_event_name(const struct event *event, const char **name)
{
    *name = event->name;
    return 0;
}

int kpep_event_description(const struct event *event, const char **description)
{
    *description = event->description;
    return 0;
}

int kpep_config_create(void *database, struct config **config)
{
    if (!database)
        return BAD_ARGUMENT;
    *config = calloc(1, sizeof **config);
    return 0;
}

void kpep_config_free(struct config *config)
{
    free(config);
}

int kpep_config_force_counters(struct config *config)
{
    config->is_forced = 1;
    return 0;
}

int kpep_config_add_event(struct config *config, const struct event **event, uint32_t user_only,
                          uint32_t *conflicts)
{
    *conflicts = 0;
    if (!config->is_forced)
        return MUST_BE_FORCED;
    uint32_t free_slots = (*event)->slots & ~config->taken;
    if (!free_slots) {
        *conflicts = 1;
        return CONFLICTING_EVENTS;
    }
    int slot = __builtin_ctz(free_slots);
    config->taken |= 1U << slot;
    if (slot >= 2)
        config->words[slot - 2] = (*event)->number | (user_only ? 0x20000 : 0x60000);
    return 0;
}

int kpep_config_kpc_classes(const struct config *config, uint32_t *classes)
{
    *classes = config->taken & FIXED_SLOTS ? 1 : 2;
    return 0;
}

int kpep_config_kpc_count(const struct config *config, size_t *count)
{
    *count = config->taken & FIXED_SLOTS ? 0 : CONFIGURABLE_COUNT;
    return 0;
}

int kpep_config_kpc(const struct config *config, uint64_t *words, size_t size)
{
    if (config->taken & FIXED_SLOTS)
        return 0;
    if (size < CONFIGURABLE_COUNT * sizeof *words)
        return BUFFER_TOO_SMALL;
    memcpy(words, config->words, sizeof config->words);
    return 0;
}
