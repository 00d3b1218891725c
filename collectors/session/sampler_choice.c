#include "collectors/session/sampler_choice.h"

#include <string.h>

#include "collectors/session/session.h"

static const struct source_type *named_sampler(const struct request *request, struct error *error)
{
    for (const struct source_type *const *each = source_table_of(request)->samplers; *each; each++)
        if (strcmp(request->source, (*each)->name) == 0)
            return *each;
    error_set(error, "there is no source named %s", request->source);
    return NULL;
}

static void note_reason(struct sampler_choice *choice, const struct source_type *source,
                        const char *reason)
{
    error_set(&choice->reasons, "%s\n  %s: %s", choice->reasons.text, source->name, reason);
}

static int probe(const struct source_type *sampler, const struct request *request,
                 struct error *error)
{
    if (sampler->probe(request, error) < 0)
        return -1;
    if (request->window_ns && !sampler->records_in_windows)
        return error_set(error, "%s samples without a break; leave out --window", sampler->name);
    return 0;
}

static int take_next(struct sampler_choice *choice, struct error *error)
{
    while (*choice->untried) {
        const struct source_type *sampler = *choice->untried++;
        if (probe(sampler, choice->request, error) == 0) {
            choice->source = sampler;
            return 0;
        }
        note_reason(choice, sampler, error->text);
    }
    return error_set(error, "no source can do this here:%s", choice->reasons.text);
}

static int take_input(struct sampler_choice *choice, const struct source_type *const *inputs,
                      struct error *error)
{
    while (*inputs) {
        choice->source = *inputs++;
        if (choice->source->probe(choice->request, error) == 0)
            return 0;
    }
    return -1;
}

int sampler_choice_begin(struct sampler_choice *choice, const struct request *request,
                         struct error *error)
{
    const struct source_table *table = source_table_of(request);
    *choice = (struct sampler_choice){.request = request};
    if (request->target == TARGET_FILE)
        return take_input(choice, table->inputs, error);
    if (request->source && !(choice->source = named_sampler(request, error)))
        return -1;
    for (const struct source_type *const *each = table->samplers; *each; each++) {
        const char *option = (*each)->required_by ? (*each)->required_by(request) : NULL;
        if (option && choice->source && choice->source != *each)
            return error_set(error, "%s needs %s; leave out --source %s", option, (*each)->name,
                             choice->source->name);
        if (option)
            choice->source = *each;
    }
    if (choice->source)
        return probe(choice->source, request, error);
    choice->untried = table->samplers;
    return take_next(choice, error);
}

int sampler_choice_move_on(struct sampler_choice *choice, const char *reason, struct error *error)
{
    if (!choice->untried)
        return error_set(error, "%s", reason);
    note_reason(choice, choice->source, reason);
    return take_next(choice, error);
}

int session_list(const struct request *request, struct error *error)
{
    for (const struct source_type *const *each = source_table_of(request)->samplers; *each;
         each++) {
        const struct source_type *sampler = *each;
        if (request->device && sampler->list_devices)
            return sampler->list_devices(request, error);
        bool is_native = request->xnu || !sampler->needs_macos;
        bool is_meant = request->source ? strcmp(request->source, sampler->name) == 0 : is_native;
        if (!request->device && is_meant && sampler->list)
            return sampler->list(request, error);
    }
    return error_set(error, "%s has no events to choose from; leave out --source",
                     request->source ? request->source : "auto");
}
