/* CoreFoundation, IOKit and libIOReport. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/standins/apple_machine.h"

/* Callers find these by name, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    HANDLE_LIMIT = 64,
    UTF8 = 0x08000100,
};

enum type {
    RELEASED,
    STRING,
    DATA,
    NUMBER,
    ARRAY,
    DICTIONARY,
    SUBSCRIPTION,
};

/* Never freed, so that a use after release is seen without a sanitizer. */
struct object {
    struct object *older;
    enum type type;
    pthread_t thread;
    struct object *owner; /* NULL if the caller is */
    char *bytes;
    long size;               /* of the bytes or of the items; a number's value */
    struct object **items;   /* an array's */
    struct object *array;    /* a dictionary's IOReportChannels */
    const struct line *line; /* a channel's */
    double seconds;          /* that a sample's counters have been counting for; 0 in a listing */
};

struct handle {
    const char *yields; /* an iterator's kind of line; else NULL */
    int line;           /* an entry's own, or an iterator's next */
    bool is_open;
};

static struct object *newest;
static struct handle handles[HANDLE_LIMIT];

static struct object *create(enum type type, struct object *owner)
{
    struct object *object = calloc(1, sizeof *object);
    REQUIRE(object);
    *object =
        (struct object){.older = newest, .type = type, .thread = pthread_self(), .owner = owner};
    newest = object;
    machine.live_count += !owner;
    return object;
}

static struct object *create_string(const char *text, size_t length, struct object *owner)
{
    struct object *string = create(STRING, owner);
    string->bytes = strndup(text, length);
    return string;
}

unsigned long CFGetTypeID(struct object *object)
{
    REQUIRE(object);
    for (struct object *holder = object; holder; holder = holder->owner)
        REQUIRE(holder->type != RELEASED);
    REQUIRE(pthread_equal(object->thread, pthread_self()));
    return object->type;
}

static struct object *as(enum type type, struct object *object)
{
    REQUIRE(CFGetTypeID(object) == type);
    return object;
}

void CFRelease(struct object *object)
{
    CFGetTypeID(object);
    REQUIRE(!object->owner);
    object->type = RELEASED;
    machine.live_count--;
}

#define TYPE_ID(function, type)  \
    unsigned long function(void) \
    {                            \
        return type;             \
    }

TYPE_ID(CFArrayGetTypeID, ARRAY)
TYPE_ID(CFDataGetTypeID, DATA)
TYPE_ID(CFDictionaryGetTypeID, DICTIONARY)
TYPE_ID(CFNumberGetTypeID, NUMBER)
TYPE_ID(CFStringGetTypeID, STRING)

struct object *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding)
{
    REQUIRE(!allocator && text && encoding == UTF8);
    return create_string(text, strlen(text), NULL);
}

unsigned char CFStringGetCString(struct object *string, char *text, long size, uint32_t encoding)
{
    REQUIRE(encoding == UTF8);
    return snprintf(text, (size_t)size, "%s", as(STRING, string)->bytes) < size;
}

struct object *CFDictionaryGetValue(struct object *dictionary, struct object *key)
{
    bool is_channels = strcmp(as(STRING, key)->bytes, "IOReportChannels") == 0;
    return is_channels ? as(DICTIONARY, dictionary)->array : NULL;
}

long CFArrayGetCount(struct object *array)
{
    return as(ARRAY, array)->size;
}

struct object *CFArrayGetValueAtIndex(struct object *array, long index)
{
    REQUIRE(index >= 0 && index < CFArrayGetCount(array));
    return array->items[index];
}

long CFDataGetLength(struct object *data)
{
    return as(DATA, data)->size;
}

const char *CFDataGetBytePtr(struct object *data)
{
    return as(DATA, data)->bytes;
}

unsigned char CFNumberGetValue(struct object *number, long type, int32_t *value)
{
    REQUIRE(type == 3);
    *value = (int32_t)as(NUMBER, number)->size;
    return true;
}

static uint32_t open_handle(const char *yields, int line)
{
    uint32_t id = 1;
    while (id < HANDLE_LIMIT && handles[id].is_open)
        id++;
    REQUIRE(id < HANDLE_LIMIT);
    handles[id] = (struct handle){yields, line, true};
    machine.live_count++;
    return id;
}

static struct handle *handle_of(uint32_t id)
{
    REQUIRE(id < HANDLE_LIMIT && handles[id].is_open);
    return &handles[id];
}

int IOObjectRelease(uint32_t id)
{
    handle_of(id)->is_open = false;
    machine.live_count--;
    return 0;
}

struct object *IOServiceMatching(const char *class_name)
{
    struct object *matching = create(DICTIONARY, NULL);
    matching->bytes = strdup(class_name);
    return matching;
}

int IOServiceGetMatchingServices(uint32_t port, struct object *matching, uint32_t *iterator)
{
    REQUIRE(port == 0);
    bool matches = strcmp(as(DICTIONARY, matching)->bytes, "AppleARMIODevice") == 0;
    *iterator = matches && find_line("device") ? open_handle("device", 0) : 0;
    CFRelease(matching);
    return 0;
}

uint32_t IORegistryEntryFromPath(uint32_t port, const char *path)
{
    REQUIRE(port == 0);
    return strcmp(path, "IODeviceTree:/cpus") == 0 && find_line("cpu") ? open_handle(NULL, -1) : 0;
}

int IORegistryEntryGetChildIterator(uint32_t entry, const char *plane, uint32_t *iterator)
{
    REQUIRE(handle_of(entry)->line == -1 && strcmp(plane, "IODeviceTree") == 0);
    *iterator = open_handle("cpu", 0);
    return 0;
}

uint32_t IOIteratorNext(uint32_t id)
{
    struct handle *iterator = handle_of(id);
    REQUIRE(iterator->yields);
    while (iterator->line < machine.line_count)
        if (is_kind(&machine.lines[iterator->line++], iterator->yields))
            return open_handle(NULL, iterator->line - 1);
    return 0;
}

int IORegistryEntryGetName(uint32_t entry, char *name)
{
    snprintf(name, 128, "%s", machine.lines[handle_of(entry)->line].words[1]);
    return 0;
}

static struct object *create_data(const char *hex)
{
    struct object *data = create(DATA, NULL);
    data->size = (long)strlen(hex) / 2;
    data->bytes = calloc((size_t)data->size + 1, 1);
    for (long i = 0; i < data->size; i++)
        data->bytes[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return data;
}

static struct object *cpu_property(const struct line *line, const char *key)
{
    char hex[32] = "";
    if (strcmp(key, "cluster-type") == 0 && line->words[2][0] != '-')
        snprintf(hex, sizeof hex, "%02x00", (unsigned)line->words[2][0]);
    if (strcmp(key, "die-id") == 0 && number_at(line, 4) > 0)
        snprintf(hex, sizeof hex, "%02lx000000", number_at(line, 4));
    if (hex[0])
        return create_data(hex);
    bool is_number = strcmp(key, "logical-cpu-id") == 0;
    if (!is_number && strcmp(key, "logical-cluster-id") != 0)
        return NULL;
    struct object *number = create(NUMBER, NULL);
    number->size = number_at(line, is_number ? 1 : 3);
    return number;
}

struct object *IORegistryEntryCreateCFProperty(uint32_t entry, struct object *key, void *allocator,
                                               uint32_t options)
{
    REQUIRE(!allocator && options == 0);
    const char *name = as(STRING, key)->bytes;
    int at = handle_of(entry)->line;
    if (is_kind(&machine.lines[at], "cpu"))
        return cpu_property(&machine.lines[at], name);
    while (++at < machine.line_count && is_kind(&machine.lines[at], "data"))
        if (strcmp(machine.lines[at].words[1], name) == 0)
            return create_data(machine.lines[at].words[2]);
    return NULL;
}

static const char *group_of(const struct line *line)
{
    if (is_kind(line, "core") || is_kind(line, "complex"))
        return "CPU Stats";
    if (is_kind(line, "gpu"))
        return "GPU Stats";
    return is_kind(line, "energy") ? "Energy Model" : "";
}

static const char *subgroup_of(const struct line *line)
{
    if (is_kind(line, "core"))
        return "CPU Core Performance States";
    if (is_kind(line, "gpu"))
        return "GPU Performance States";
    return is_kind(line, "complex") ? "CPU Complex Performance States" : NULL;
}

static void add_channel(struct object *dictionary, const struct line *line)
{
    if (!dictionary->array) {
        dictionary->array = create(ARRAY, dictionary);
        dictionary->array->items = calloc(LINE_LIMIT, sizeof(struct object *));
    }
    struct object *channel = create(DICTIONARY, dictionary);
    channel->line = line;
    REQUIRE(dictionary->array->size < LINE_LIMIT);
    dictionary->array->items[dictionary->array->size++] = channel;
}

struct object *IOReportCopyChannelsInGroup(struct object *group, struct object *subgroup,
                                           uint64_t a, uint64_t b, uint64_t c)
{
    REQUIRE(a == 0 && b == 0 && c == 0);
    struct object *listing = create(DICTIONARY, NULL);
    for (const struct line *line = machine.lines; line < machine.lines + machine.line_count; line++)
        if (strcmp(group_of(line), as(STRING, group)->bytes) == 0 &&
            (!subgroup ||
             (subgroup_of(line) && strcmp(subgroup_of(line), as(STRING, subgroup)->bytes) == 0)))
            add_channel(listing, line);
    return listing;
}

void IOReportMergeChannels(struct object *into, struct object *from, void *unused)
{
    REQUIRE(!unused);
    for (long i = 0; i < CFArrayGetCount(as(DICTIONARY, from)->array); i++)
        add_channel(as(DICTIONARY, into), from->array->items[i]->line);
}

struct object *CFDictionaryCreateMutableCopy(void *allocator, long capacity, struct object *from)
{
    REQUIRE(!allocator && capacity == 0);
    struct object *copy = create(DICTIONARY, NULL);
    IOReportMergeChannels(copy, from, NULL);
    return copy;
}

struct object *IOReportCreateSubscription(void *unused, struct object *wanted,
                                          struct object **subscribed, uint64_t zero, void *none)
{
    REQUIRE(!unused && zero == 0 && !none);
    const struct line *refusal = find_line("refuse");
    for (long i = 0; refusal && i < CFArrayGetCount(as(DICTIONARY, wanted)->array); i++)
        if (strcmp(group_of(wanted->array->items[i]->line), refusal->words[1]) == 0)
            return NULL;
    *subscribed = CFDictionaryCreateMutableCopy(NULL, 0, wanted);
    return create(SUBSCRIPTION, NULL);
}

struct object *IOReportCreateSamples(struct object *subscription, struct object *channels,
                                     void *unused)
{
    REQUIRE(as(SUBSCRIPTION, subscription) && !unused);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct object *sample = CFDictionaryCreateMutableCopy(NULL, 0, channels);
    sample->seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    return sample;
}

struct object *IOReportCreateSamplesDelta(struct object *older, struct object *newer, void *unused)
{
    REQUIRE(as(DICTIONARY, older)->seconds > 0 && !unused);
    struct object *delta = CFDictionaryCreateMutableCopy(NULL, 0, newer);
    delta->seconds = (newer->seconds - older->seconds) * (machine.absurd_deltas-- > 0 ? 1000 : 1);
    return delta;
}

static const struct line *line_of(struct object *channel)
{
    REQUIRE(as(DICTIONARY, channel)->line);
    return channel->line;
}

static struct object *lend(struct object *channel, const char *text)
{
    return text ? create_string(text, strcspn(text, "="), channel) : NULL;
}

struct object *IOReportChannelGetGroup(struct object *channel)
{
    return lend(channel, group_of(line_of(channel)));
}

struct object *IOReportChannelGetSubGroup(struct object *channel)
{
    return lend(channel, subgroup_of(line_of(channel)));
}

struct object *IOReportChannelGetChannelName(struct object *channel)
{
    return lend(channel, line_of(channel)->words[is_kind(line_of(channel), "energy") ? 3 : 1]);
}

/* The real labels are padded with blanks. */
struct object *IOReportChannelGetUnitLabel(struct object *channel)
{
    const struct line *line = line_of(channel);
    char label[16];
    snprintf(label, sizeof label, "%-9s", is_kind(line, "energy") ? line->words[1] : "24Mticks");
    return lend(channel, label);
}

int32_t IOReportStateGetCount(struct object *channel)
{
    REQUIRE(subgroup_of(line_of(channel)));
    return channel->owner->seconds != 0 ? channel->line->count - 2 : 0;
}

struct object *IOReportStateGetNameForIndex(struct object *channel, int32_t index)
{
    REQUIRE(index >= 0 && index < IOReportStateGetCount(channel));
    return lend(channel, channel->line->words[2 + index]);
}

int64_t IOReportStateGetResidency(struct object *channel, int32_t index)
{
    REQUIRE(index >= 0 && index < IOReportStateGetCount(channel));
    double own = 0, all = 0;
    for (int i = 2; i < channel->line->count; i++) {
        double share = strtod(strchr(channel->line->words[i], '=') + 1, NULL);
        own += i == 2 + index ? share : 0;
        all += share;
    }
    return all > 0 ? (int64_t)(own / all * 24e6 * channel->owner->seconds) : 0;
}

int64_t IOReportSimpleGetIntegerValue(struct object *channel, int32_t zero)
{
    REQUIRE(is_kind(line_of(channel), "energy") && zero == 0);
    return (int64_t)((double)number_at(channel->line, 2) * channel->owner->seconds);
}
