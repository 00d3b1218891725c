#include "collectors/log/signpost.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Jansson's integers are signed and its reals round, and an id has all of 64 bits. */
static uint64_t exact_number(const char *line, const char *quoted_key)
{
    for (const char *next = line; (next = strstr(next, quoted_key));) {
        next += strlen(quoted_key);
        next += strspn(next, BLANKS);
        if (*next == ':')
            return strtoull(next + 1, NULL, 10);
    }
    return 0;
}

bool signpost_read(const json_t *object, const char *line, struct log_clock clock,
                   struct signpost *signpost)
{
    const char *type = text_of(object, "signpostType");
    double pid = json_number_value(json_object_get(object, "processID"));
    uint64_t ticks = exact_number(line, "\"machTimestamp\"");
    if (strcmp(text_of(object, "eventType"), "signpostEvent") != 0 || !ticks ||
        !(pid > 0 && pid <= INT32_MAX))
        return false;
    *signpost = (struct signpost){
        .type = strcmp(type, "begin") == 0 ? SIGNPOST_BEGIN
                : strcmp(type, "end") == 0 ? SIGNPOST_END
                                           : SIGNPOST_EVENT,
        .is_thread_scoped = strcmp(text_of(object, "signpostScope"), "thread") == 0,
        .id = exact_number(line, "\"signpostID\""),
        .name = text_of(object, "signpostName"),
        .subsystem = text_of(object, "subsystem"),
        .category = text_of(object, "category"),
        .message = text_of(object, "eventMessage"),
        .pid = (int32_t)pid,
        .tid = exact_number(line, "\"threadID\""),
        .time_ns = log_clock_ns(clock, ticks),
        .clock = clock,
    };
    return true;
}

const char *signpost_value(const struct signpost *signpost, const char *key)
{
    size_t length = strlen(key);
    for (const char *next = signpost->message; (next = strstr(next, key)); next += length)
        if (next[length] == '=' && (next == signpost->message || next[-1] == ' '))
            return next + length + 1;
    return NULL;
}

uint64_t signpost_number(const struct signpost *signpost, const char *key)
{
    const char *value = signpost_value(signpost, key);
    return value ? strtoull(value, NULL, 0) : 0;
}

static int64_t described_time(const struct signpost *signpost, const char *tag)
{
    const char *found = strstr(signpost->message, tag);
    return found ? log_clock_ns(signpost->clock, strtoull(found + strlen(tag), NULL, 10)) : 0;
}

struct range signpost_interval(const struct signpost *signpost)
{
    struct range range = {described_time(signpost, "#begin_time#_##_#"),
                          described_time(signpost, "#end_time#_##_#")};
    if (!range.end_ns && signpost->type != SIGNPOST_BEGIN)
        range.end_ns = signpost->time_ns;
    return range.start_ns && range.end_ns > range.start_ns ? range : (struct range){0};
}
