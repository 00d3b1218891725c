#include "tui/screen/query.h"

#include <stdio.h>

static void replace(struct profile **place, struct profile *profile)
{
    profile_free(*place);
    *place = profile;
}

static void publish(const struct focus *focus, struct scene *scene)
{
    scene->profile = focus->shown;
    scene->previous = focus->previous;
    scene->baseline = focus->baseline;
    scene->has_many_processes = run_has_many_programs(scene->run, focus->shown);
}

void focus_query(struct focus *focus, struct scene *scene, bool next_refresh)
{
    const struct lens *lens = &focus->lens;
    scene->is_live = lens->mode != LENS_PINNED && !lens->is_over;
    scene->is_whole_run = lens_is_whole_run(lens);
    scene->extent = run_extent(scene->run);
    scene->timeline = lens_timeline(lens, scene->run);
    focus->shown_lens = *lens;

    replace(&focus->previous, NULL);
    if (next_refresh && scene->is_live)
        focus->previous = focus->shown;
    else
        profile_free(focus->shown);
    replace(&focus->unfiltered, NULL);
    focus->unfiltered = lens_profile(lens, scene->run);
    focus->shown = profile_filter(focus->unfiltered, &focus->filter);
    publish(focus, scene);
}

/* The keys of threads and single processes mean nothing in another run, but programs' do. */
static struct filter baseline_filter(const struct focus *focus, const struct scene *scene)
{
    struct filter filter = focus->filter;
    if (scene->baseline_run == scene->run || !(filter.thread_key || filter.process_key))
        return filter;
    filter.thread_key = filter.process_key = 0;
    if (focus->shown->path_count)
        filter.process_key =
            catalog_thread(focus->shown->catalog, focus->shown->paths[0].thread)->program_key;
    return filter;
}

void focus_refilter(struct focus *focus, struct scene *scene)
{
    replace(&focus->previous, NULL);
    replace(&focus->shown, profile_filter(focus->unfiltered, &focus->filter));
    replace(&focus->baseline, NULL);
    if (focus->unfiltered_baseline) {
        struct filter filter = baseline_filter(focus, scene);
        focus->baseline = profile_filter(focus->unfiltered_baseline, &filter);
    }
    publish(focus, scene);
}

static void name_image(struct zoom *zoom, const struct catalog *catalog, uint64_t key)
{
    for (uint32_t id = 0; id < catalog->symbols.count; id++) {
        const struct symbol *symbol = catalog_symbol(catalog, id);
        if (symbol->image_key == key) {
            snprintf(zoom->name, sizeof zoom->name, "image %s", symbol_image_label(symbol));
            return;
        }
    }
}

static void name_task(struct zoom *zoom, const struct catalog *catalog, uint64_t key)
{
    for (uint32_t id = 0; id < catalog->threads.count && !zoom->name[0]; id++) {
        const struct catalog_thread *thread = catalog_thread(catalog, id);
        if (thread->key == key)
            snprintf(zoom->name, sizeof zoom->name, "thread %s (%llu)",
                     thread->name ? thread->name : thread->process_name,
                     (unsigned long long)thread->tid);
        else if (thread->process_key == key && thread->pid != PID_UNKNOWN)
            snprintf(zoom->name, sizeof zoom->name, "process %s (%lld)", thread->process_name,
                     (long long)thread->pid);
        else if (thread->process_key == key || thread->program_key == key)
            snprintf(zoom->name, sizeof zoom->name, "process %s", thread->process_name);
    }
}

static void forget_zoom(struct focus *focus, enum zoom_kind kind)
{
    size_t kept = 0;
    for (size_t i = 0; i < focus->zoom_count; i++)
        if (focus->zooms[i].kind != kind)
            focus->zooms[kept++] = focus->zooms[i];
    focus->zoom_count = kept;
}

bool focus_toggle_zoom(struct focus *focus, struct scene *scene, enum zoom_kind kind)
{
    uint64_t *const keys[] = {&focus->filter.image_key, &focus->filter.thread_key,
                              &focus->filter.process_key};
    const uint64_t selected[] = {scene->selection.image_key, scene->selection.thread_key,
                                 scene->selection.process_key};
    if (*keys[kind]) {
        *keys[kind] = 0;
        forget_zoom(focus, kind);
    } else if (selected[kind]) {
        *keys[kind] = selected[kind];
        struct zoom *zoom = &focus->zooms[focus->zoom_count++];
        *zoom = (struct zoom){kind};
        (kind == ZOOM_IMAGE ? name_image : name_task)(zoom, focus->shown->catalog, selected[kind]);
    } else {
        return false;
    }
    focus_refilter(focus, scene);
    return true;
}

void focus_set_baseline(struct focus *focus, struct scene *scene, struct profile *profile,
                        const struct run *run)
{
    replace(&focus->unfiltered_baseline, profile);
    scene->baseline_run = profile ? run : NULL;
    focus_refilter(focus, scene);
}

void focus_release(struct focus *focus)
{
    profile_free(focus->unfiltered);
    profile_free(focus->shown);
    profile_free(focus->previous);
    profile_free(focus->unfiltered_baseline);
    profile_free(focus->baseline);
}
