#include "collectors/session/sampler_choice.h"

#include <string.h>

#include "collectors/session/session.h"

const struct source_type *const samplers[SAMPLER_COUNT] = {
    &kperf_source,
    &xctrace_source,
    &sample_source,
    &perf_source,
};

const struct source_table builtin_sources = {
    .samplers = {&kperf_source, &xctrace_source, &sample_source, &perf_source},
    .inputs = {&bundle_source, &file_source},
    .monitors = {&cpu_source, &frame_feed_source, &metal_hud_source},
};

/* The option that only xctrace can serve, if one was given. */
static const char *xctrace_option(const struct request *request)
{
    if (request->xctrace.device)
        return "--device";
    if (request->xctrace.template)
        return "--template";
    if (request->xctrace.keep_path)
        return "-o FILE.trace";
    return request->hitches ? "--hitches" : NULL;
}

static const struct source_type *named_sampler(const struct request *request, struct error *error)
{
    for (size_t i = 0; i < SAMPLER_COUNT; i++)
        if (strcmp(request->source, samplers[i]->name) == 0)
            return samplers[i];
    error_set(error, "there is no source named %s; use auto, kperf, xctrace, sample or perf",
              request->source);
    return NULL;
}

static void note_reason(struct sampler_choice *choice, const struct source_type *source,
                        const char *reason)
{
    error_set(&choice->reasons, "%s\n  %s: %s", choice->reasons.text, source->name, reason);
}

static int take_next(struct sampler_choice *choice, struct error *error)
{
    while (choice->next < SAMPLER_COUNT) {
        const struct source_type *sampler = samplers[choice->next++];
        if (sampler->probe(choice->request, error) == 0) {
            choice->source = sampler;
            return 0;
        }
        note_reason(choice, sampler, error->text);
    }
    return error_set(error, "no source can do this here:%s", choice->reasons.text);
}

int sampler_choice_begin(struct sampler_choice *choice, const struct request *request,
                         struct error *error)
{
    *choice = (struct sampler_choice){.request = request, .next = SAMPLER_COUNT};
    const char *option = xctrace_option(request);
    if (request->target == TARGET_FILE) {
        choice->source = &bundle_source;
        if (bundle_source.probe(request, error) == 0)
            return 0;
        choice->source = &file_source;
    } else if (request->source) {
        choice->source = named_sampler(request, error);
        if (!choice->source)
            return -1;
        if (option && choice->source != &xctrace_source)
            return error_set(error, "%s needs xctrace; leave out --source %s", option,
                             request->source);
    } else if (option) {
        choice->source = &xctrace_source;
    } else {
        choice->next = 0;
        return take_next(choice, error);
    }
    return choice->source->probe(request, error);
}

int sampler_choice_move_on(struct sampler_choice *choice, const char *reason, struct error *error)
{
    bool had_no_rival = choice->next == SAMPLER_COUNT && !choice->reasons.text[0];
    if (had_no_rival)
        return error_set(error, "%s", reason);
    note_reason(choice, choice->source, reason);
    return take_next(choice, error);
}

bool sampler_choice_covers_children(const struct sampler_choice *choice)
{
    return choice->source == &kperf_source || choice->source == &perf_source;
}

bool sampler_choice_counts_stopped_threads(const struct sampler_choice *choice)
{
    return choice->source == &sample_source;
}

int session_list(const struct request *request, struct error *error)
{
    const struct source_type *source = request->xnu ? &kperf_source : &perf_source;
    if (request->xctrace.device)
        source = &xctrace_source;
    else if (request->source)
        source = named_sampler(request, error);
    if (!source)
        return -1;
    if (!source->list || (source == &xctrace_source && !request->xctrace.device))
        return error_set(error, "%s has no events to choose from; leave out --source",
                         source->name);
    return source->list(request, error);
}
