#include "core/profile/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *copy_of(const void *items, size_t count, size_t size)
{
    void *copy = xreallocarray(NULL, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

bool profile_shows(const struct profile *profile, const struct symbol *symbol)
{
    const struct filter *filter = &profile->filter;
    if (symbol->owner == CODE_KERNEL)
        return !filter->hide_kernel && !filter->hide_system;
    return !filter->hide_user && !(filter->hide_system && symbol->owner == CODE_SYSTEM);
}

static bool hides_frames(const struct filter *filter)
{
    return filter->hide_kernel || filter->hide_user || filter->hide_system;
}

static const struct symbol *symbol_of(const struct profile *profile, uint32_t stack)
{
    return catalog_symbol(profile->catalog, catalog_stack(profile->catalog, stack)->symbol);
}

/* The stack without the hidden frames at its inner end; STACK_ROOT if that is all of them. */
static uint32_t innermost_shown(const struct profile *profile, uint32_t stack)
{
    if (!hides_frames(&profile->filter))
        return stack;
    while (stack != STACK_ROOT && !profile_shows(profile, symbol_of(profile, stack)))
        stack = catalog_stack(profile->catalog, stack)->caller;
    return stack;
}

static bool thread_passes(const struct filter *filter, const struct catalog_thread *thread)
{
    if (filter->thread_key && filter->thread_key != thread->key)
        return false;
    return !filter->process_key || filter->process_key == thread->process_key ||
           filter->process_key == thread->program_key;
}

static void add_if_it_passes(struct profile *profile, struct stack_total sum)
{
    const struct filter *filter = &profile->filter;
    if (!thread_passes(filter, catalog_thread(profile->catalog, sum.thread)))
        return;
    sum.stack = innermost_shown(profile, sum.stack);
    if (sum.stack == STACK_ROOT)
        return;
    if (filter->image_key && filter->image_key != symbol_of(profile, sum.stack)->image_key)
        return;
    profile->stack_totals[profile->stack_total_count++] = sum;
    tally_add(&profile->tally, &sum.tally);
}

struct profile *profile_filter(struct profile *profile, const struct filter *filter)
{
    bool zooms = filter->thread_key || filter->process_key || filter->image_key;
    if (!zooms && !hides_frames(filter)) {
        profile->sharers++;
        return profile;
    }
    struct profile *result = copy_of(profile, 1, sizeof *profile);
    result->sharers = 0;
    catalog_retain(result->catalog);
    result->filter = *filter;
    result->cpus = copy_of(profile->cpus, profile->cpu_count, sizeof *profile->cpus);
    if (zooms)
        result->forgotten_count = 0;
    result->forgotten =
        copy_of(profile->forgotten, result->forgotten_count, sizeof *profile->forgotten);

    result->tally = (struct tally){0};
    result->stack_total_count = 0;
    result->stack_totals =
        xreallocarray(NULL, profile->stack_total_count, sizeof *profile->stack_totals);
    for (size_t i = 0; i < profile->stack_total_count; i++)
        add_if_it_passes(result, profile->stack_totals[i]);
    return result;
}

void profile_free(struct profile *profile)
{
    if (!profile || profile->sharers-- > 0)
        return;
    catalog_release(profile->catalog);
    free(profile->stack_totals);
    free(profile->cpus);
    free(profile->forgotten);
    free(profile);
}

size_t profile_frames(const struct profile *profile, const struct stack_total *sum,
                      uint32_t *frames)
{
    bool shows_all = !hides_frames(&profile->filter);
    size_t depth = 0;
    for (uint32_t id = sum->stack; id != STACK_ROOT;) {
        const struct stack *stack = catalog_stack(profile->catalog, id);
        if (shows_all || profile_shows(profile, symbol_of(profile, id)))
            frames[depth++] = stack->frame;
        id = stack->caller;
    }
    return depth;
}

double profile_share(const struct profile *profile, uint64_t weight)
{
    return profile->tally.weight ? (double)weight / (double)profile->tally.weight : 0;
}

double profile_cores_busy(const struct profile *profile, uint64_t weight)
{
    if (profile->unit != UNIT_NS || profile->covered_ns <= 0)
        return NAN;
    return (double)weight / (double)profile->covered_ns;
}

double tally_ipc(const struct tally *tally)
{
    return tally->cycles ? (double)tally->instructions / (double)tally->cycles : NAN;
}
