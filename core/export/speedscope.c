/* speedscope's sampled JSON, with one profile for each thread. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "core/base/map.h"
#include "core/base/text.h"
#include "core/export/exports.h"
#include "core/export/stack_list.h"

struct document {
    json_t *frames;
    json_t *indexes;   /* one number for each frame, which all stacks share */
    struct map listed; /* a symbol's address, to its index plus one */
    const char *unit;
};

static json_t *json_of(const char *text)
{
    struct buffer valid = {0};
    text_add_valid(&valid, text);
    json_t *string = json_string(buffer_text(&valid));
    buffer_release(&valid);
    return string;
}

static json_t *index_of(struct document *document, const struct symbol *symbol)
{
    size_t known = map_get(&document->listed, (uintptr_t)symbol);
    if (known)
        return json_array_get(document->indexes, known - 1);

    size_t index = json_array_size(document->frames);
    json_t *frame = json_pack("{so}", "name", json_of(symbol->name));
    if (symbol->image_name) /* speedscope shows it, and colours by it */
        json_object_set_new(frame, "file", json_of(symbol->image_name));
    json_array_append_new(document->frames, frame);
    json_array_append_new(document->indexes, json_integer((json_int_t)index));
    map_put(&document->listed, (uintptr_t)symbol, index + 1);
    return json_array_get(document->indexes, index);
}

static json_t *name_of(const struct catalog_thread *thread)
{
    struct buffer name = {0};
    buffer_add_text(&name, thread->process_name);
    if (thread->pid != PID_UNKNOWN)
        buffer_printf(&name, " (%" PRId64 ")", thread->pid);
    if (thread->name || thread->is_main)
        buffer_printf(&name, ": %s", thread->name ? thread->name : "main thread");
    else if (thread->tid)
        buffer_printf(&name, ": thread %" PRIu64, thread->tid);
    json_t *string = json_of(buffer_text(&name));
    buffer_release(&name);
    return string;
}

static json_t *title_of(const struct export_subject *subject)
{
    char *title = xasprintf(*subject->note ? "%s (%s)" : "%s%s", subject->title, subject->note);
    json_t *string = json_of(title);
    free(title);
    return string;
}

/* Takes over the name. */
static json_t *profile_of(struct document *document, json_t *name,
                          const struct listed_stack *stacks, size_t count, uint64_t *total)
{
    json_t *samples = json_array(), *weights = json_array();
    *total = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *sample = json_array();
        for (size_t depth = 0; depth < stacks[i].depth; depth++)
            json_array_append(sample, index_of(document, stacks[i].symbols[depth]));
        json_array_append_new(samples, sample);
        json_array_append_new(weights, json_integer((json_int_t)stacks[i].weight));
        *total += stacks[i].weight;
    }
    return json_pack("{ss so ss si sI so so}", "type", "sampled", "name", name, "unit",
                     document->unit, "startValue", 0, "endValue", (json_int_t)*total, "samples",
                     samples, "weights", weights);
}

/* Returns the index of the heaviest, which speedscope is to open with. */
static size_t add_profiles(struct document *document, const struct stack_list *list,
                           json_t *profiles)
{
    size_t heaviest = 0;
    uint64_t total, heaviest_total = 0;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        const struct catalog_thread *thread = list->stacks[first].thread;
        while (end < list->count && list->stacks[end].thread == thread)
            end++;
        json_array_append_new(profiles, profile_of(document, name_of(thread), list->stacks + first,
                                                   end - first, &total));
        if (total > heaviest_total) {
            heaviest = json_array_size(profiles) - 1;
            heaviest_total = total;
        }
    }
    if (!list->count) /* speedscope cannot open a file without a profile */
        json_array_append_new(profiles,
                              profile_of(document, json_of("no samples"), NULL, 0, &total));
    return heaviest;
}

void export_speedscope(const struct export_subject *subject, FILE *out)
{
    struct stack_list list = stack_list_build(subject->profile, true);
    struct document document = {.frames = json_array(),
                                .indexes = json_array(),
                                .unit = subject->profile->unit == UNIT_NS ? "nanoseconds" : "none"};
    json_t *profiles = json_array();
    size_t heaviest = add_profiles(&document, &list, profiles);
    json_t *file = json_pack(
        "{ss ss so sI s{so} so}", "$schema", "https://www.speedscope.app/file-format-schema.json",
        "exporter", "xctop", "name", title_of(subject), "activeProfileIndex", (json_int_t)heaviest,
        "shared", "frames", document.frames, "profiles", profiles);
    json_dumpf(file, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(file);
    json_decref(document.indexes);
    map_release(&document.listed);
    stack_list_release(&list);
}
