#include "tui/screen/query.h"

#include <stdio.h>

static void replace(struct profile **place, struct profile *profile)
{
    profile_free(*place);
    *place = profile;
}

static void publish(const struct query *query, struct view_context *context)
{
    context->profile = query->shown;
    context->previous = query->previous;
    context->baseline = query->baseline;
    context->has_many_processes = run_has_many_programs(context->run, query->shown);
}

static struct filter filter_in_force(const struct query *query)
{
    if (!query->unfiltered_baseline)
        return query->filter;
    return filter_for_comparing(query->filter, query->unfiltered, query->unfiltered_baseline);
}

void query_run(struct query *query, struct view_context *context, bool next_refresh)
{
    struct time_selection *time_selection = &query->time_selection;
    if (view_context_is_untimed(context))
        time_selection->mode = TIME_WHOLE;
    context->is_live = time_selection->mode != TIME_PINNED && !time_selection->is_over;
    context->is_whole_run = time_selection_is_whole_run(time_selection);
    context->extent = run_extent(context->run);
    context->timeline = time_selection_timeline(time_selection, context->run);
    query->shown_time_selection = *time_selection;

    replace(&query->previous, NULL);
    if (next_refresh && context->is_live)
        query->previous = query->shown;
    else
        profile_free(query->shown);
    replace(&query->unfiltered, NULL);
    query->unfiltered = time_selection_profile(time_selection, context->run);
    struct filter filter = filter_in_force(query);
    query->shown = profile_filter(query->unfiltered, &filter);
    if (query->baseline && query->baseline->filter.folds_inlined != filter.folds_inlined)
        query_refilter(query, context);
    publish(query, context);
}

/* The keys of threads and single processes mean nothing in another run, but programs' do. */
static struct filter baseline_filter(const struct query *query, const struct view_context *context)
{
    struct filter filter = filter_in_force(query);
    if (context->baseline_run == context->run || !(filter.thread_key || filter.process_key))
        return filter;
    filter.thread_key = filter.process_key = 0;
    if (query->shown->stack_total_count)
        filter.process_key =
            catalog_thread(query->shown->catalog, query->shown->stack_totals[0].thread)
                ->program_key;
    return filter;
}

void query_refilter(struct query *query, struct view_context *context)
{
    replace(&query->previous, NULL);
    struct filter filter = filter_in_force(query);
    replace(&query->shown, profile_filter(query->unfiltered, &filter));
    replace(&query->baseline, NULL);
    if (query->unfiltered_baseline) {
        filter = baseline_filter(query, context);
        query->baseline = profile_filter(query->unfiltered_baseline, &filter);
    }
    publish(query, context);
}

static void name_image(struct zoom *zoom, const struct view_context *context, uint64_t key)
{
    const struct catalog *catalog = context->profile->catalog;
    for (uint32_t id = 0; id < catalog->symbols.count; id++) {
        const struct symbol *symbol = catalog_symbol(catalog, id);
        if (symbol->image_key == key) {
            snprintf(zoom->name, sizeof zoom->name, "image %s", symbol_image_label(symbol));
            return;
        }
    }
}

static void name_task(struct zoom *zoom, const struct view_context *context, uint64_t key)
{
    const struct catalog *catalog = context->profile->catalog;
    for (uint32_t id = 0; id < catalog->threads.count && !zoom->name[0]; id++) {
        const struct catalog_thread *thread = catalog_thread(catalog, id);
        if (thread->key == key)
            snprintf(zoom->name, sizeof zoom->name, "thread %s (%llu)",
                     thread->name ? thread->name : thread->process_name,
                     (unsigned long long)thread->tid);
        else if (thread->process_key == key && thread->pid != PID_UNKNOWN)
            snprintf(zoom->name, sizeof zoom->name, "process %s (%lld)",
                     processes_label(&context->run->processes, thread->pid, thread->process_name),
                     (long long)thread->pid);
        else if (thread->process_key == key || thread->program_key == key)
            snprintf(zoom->name, sizeof zoom->name, "process %s", thread->process_name);
    }
    if (!zoom->name[0])
        snprintf(zoom->name, sizeof zoom->name, "a process without samples of its own");
}

static void forget_zoom(struct query *query, enum zoom_kind kind)
{
    size_t kept = 0;
    for (size_t i = 0; i < query->zoom_count; i++)
        if (query->zooms[i].kind != kind)
            query->zooms[kept++] = query->zooms[i];
    query->zoom_count = kept;
}

bool query_toggle_zoom(struct query *query, struct view_context *context, enum zoom_kind kind)
{
    uint64_t *const keys[] = {[ZOOM_IMAGE] = &query->filter.image_key,
                              [ZOOM_THREAD] = &query->filter.thread_key,
                              [ZOOM_PROCESS] = &query->filter.process_key};
    const uint64_t selected[] = {[ZOOM_IMAGE] = context->selection.image_key,
                                 [ZOOM_THREAD] = context->selection.thread_key,
                                 [ZOOM_PROCESS] = context->selection.process_key};
    if (*keys[kind]) {
        *keys[kind] = 0;
        forget_zoom(query, kind);
    } else if (selected[kind]) {
        *keys[kind] = selected[kind];
        struct zoom *zoom = &query->zooms[query->zoom_count++];
        *zoom = (struct zoom){.kind = kind};
        (kind == ZOOM_IMAGE ? name_image : name_task)(zoom, context, selected[kind]);
    } else {
        return false;
    }
    query_refilter(query, context);
    return true;
}

void query_set_baseline(struct query *query, struct view_context *context, struct profile *profile,
                        const struct run *run)
{
    replace(&query->unfiltered_baseline, profile);
    context->baseline_run = profile ? run : NULL;
    query_refilter(query, context);
}

void query_release(struct query *query)
{
    profile_free(query->unfiltered);
    profile_free(query->shown);
    profile_free(query->previous);
    profile_free(query->unfiltered_baseline);
    profile_free(query->baseline);
}
