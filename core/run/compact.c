#include "core/run/compact.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/profile/inlining.h"
#include "core/run/processes.h"

/*
 * How full the new totals may be, as a percentage of the target, before each kind of detail stops
 * being copied. The last two pass 100 because a name costs far less than the stacks that follow.
 */
enum {
    RECENT_SAMPLES_PERCENT = 65, /* single samples, with everything that they refer to */
    OLD_STACKS_PERCENT = 90,     /* whole stacks by symbol; the rest is room for cut ones */
    BARE_SYMBOLS_PERCENT = 100,  /* addresses outside any image */
    NAMED_SYMBOLS_PERCENT = 125,
    PROGRAM_NAMES_PERCENT = 135,
};

/* The arrays go from an old id to the new one plus one; 0 is "not copied yet". */
struct copier {
    const struct totals *old;
    const struct catalog *from;
    struct totals fresh;
    struct map *folded;
    size_t target_bytes;
    uint32_t *sites, *images, *frames, *stacks;
    uint32_t *bare_frames; /* by old symbol: a frame with no address */
    uint32_t *resolved; /* by old site: its stack with what is inlined, which needs its addresses */
    uint32_t *bare_stacks; /* by old stack: one made of such frames */
    uint32_t *programs;    /* by old thread: the one that stands for all of its process name */
    uint32_t chain[STACK_DEPTH_LIMIT];
};

/* Whether the new totals are still below a share of their target. */
static bool has_room(const struct copier *copier, unsigned percent)
{
    return totals_bytes(&copier->fresh) < copier->target_bytes / 100 * percent;
}

static void note_loss(struct copier *copier, enum detail_loss loss)
{
    if (copier->fresh.detail_loss < loss)
        copier->fresh.detail_loss = loss;
}

static uint32_t copy_frame(struct copier *copier, uint32_t id)
{
    if (copier->frames[id])
        return copier->frames[id] - 1;
    struct catalog *to = copier->fresh.catalog;
    struct batch_frame frame = catalog_describe_frame(copier->from, id);
    if (frame.image != IMAGE_NONE) {
        uint32_t *image = &copier->images[frame.image];
        if (!*image)
            *image = catalog_add_image(to, catalog_image(copier->from, frame.image)) + 1;
        frame.image = *image - 1;
    }
    copier->frames[id] = catalog_add_frame(to, &frame) + 1;
    return copier->frames[id] - 1;
}

/* What is known of its address goes with it. */
static uint32_t copy_sampled_frame(struct copier *copier, uint32_t id)
{
    uint32_t copy = copy_frame(copier, id), chain = inlining_find(copier->from, id);
    if (chain == STACK_ROOT || inlining_find(copier->fresh.catalog, copy) != STACK_ROOT)
        return copy;
    uint32_t frames[INLINE_DEPTH_LIMIT], depth = 0;
    for (; chain != STACK_ROOT && depth < INLINE_DEPTH_LIMIT;
         chain = catalog_stack(copier->from, chain)->caller)
        frames[depth++] = copy_frame(copier, catalog_stack(copier->from, chain)->frame);
    for (chain = STACK_ROOT; depth > 0;)
        chain = catalog_add_stack(copier->fresh.catalog, chain, frames[--depth]);
    inlining_add(copier->fresh.catalog, chain);
    return copy;
}

static uint32_t placeholder_frame(struct copier *copier, const char *name)
{
    struct batch_frame frame = {.name = name, .image = IMAGE_NONE, .offset = OFFSET_UNKNOWN};
    return catalog_add_frame(copier->fresh.catalog, &frame);
}

static void keep_symbol(struct copier *copier, uint32_t id)
{
    struct catalog *to = copier->fresh.catalog;
    const struct symbol *symbol = catalog_symbol(copier->from, id);
    struct batch_frame frame = {.name = symbol->name,
                                .image = IMAGE_NONE,
                                .offset = OFFSET_UNKNOWN,
                                .home = symbol->file,
                                .is_inlined = !symbol->has_body,
                                .is_homonym = symbol->file != NULL};
    if (symbol->image_name)
        frame.image = catalog_add_image(
            to, &(struct image){.name = symbol->image_name, .owner = symbol->owner});
    copier->bare_frames[id] = catalog_add_frame(to, &frame) + 1;
}

static uint32_t bare_frame_of_symbol(struct copier *copier, uint32_t symbol)
{
    if (!copier->bare_frames[symbol] && has_room(copier, BARE_SYMBOLS_PERCENT))
        keep_symbol(copier, symbol);
    if (copier->bare_frames[symbol])
        return copier->bare_frames[symbol] - 1;
    note_loss(copier, DETAIL_NAMES);
    return placeholder_frame(copier, NAME_OTHER);
}

static uint32_t bare_frame(struct copier *copier, uint32_t frame)
{
    const struct frame *old = catalog_frame(copier->from, frame);
    uint32_t bare = bare_frame_of_symbol(copier, old->symbol);
    if (!old->is_inlined || !copier->bare_frames[old->symbol])
        return bare;
    struct batch_frame inlined = catalog_describe_frame(copier->fresh.catalog, bare);
    inlined.is_inlined = true;
    return catalog_add_frame(copier->fresh.catalog, &inlined);
}

/* Copies a stack from its outermost frame in, starting below the part that `copies` already has. */
static uint32_t copy_stack(struct copier *copier, uint32_t id, uint32_t *copies,
                           uint32_t (*frame_for)(struct copier *, uint32_t))
{
    size_t missing = 0;
    for (; id != STACK_ROOT && !copies[id]; id = catalog_stack(copier->from, id)->caller)
        copier->chain[missing++] = id;
    uint32_t copy = id == STACK_ROOT ? STACK_ROOT : copies[id] - 1;
    while (missing > 0) {
        id = copier->chain[--missing];
        uint32_t frame = frame_for(copier, catalog_stack(copier->from, id)->frame);
        copy = catalog_add_stack(copier->fresh.catalog, copy, frame);
        copies[id] = copy + 1;
    }
    return copy;
}

/* Changes the number to that of the site's copy. */
static void keep_site(struct copier *copier, uint32_t *number)
{
    if (!copier->sites[*number]) {
        struct catalog *to = copier->fresh.catalog;
        struct site site = *totals_site(copier->old, *number);
        struct thread thread = catalog_describe_thread(copier->from, site.thread);
        site.thread = catalog_add_thread(to, &thread);
        site.stack = copy_stack(copier, site.stack, copier->stacks, copy_sampled_frame);
        site.state = catalog_add_state(to, catalog_state(copier->from, site.state));
        copier->sites[*number] = totals_add(&copier->fresh, &site) + 1;
    }
    *number = copier->sites[*number] - 1;
}

/* Goes back through both logs in step. The newest chunk of each is kept whatever the room. */
static void keep_recent_samples(struct copier *copier, struct sample_log *samples,
                                struct interval_log *intervals)
{
    for (size_t i = 0; i < intervals->open_count; i++)
        keep_site(copier, &intervals->open[i].interval.site);
    size_t samples_left = samples->count, intervals_left = intervals->count;
    for (;;) {
        bool may_go_on = has_room(copier, RECENT_SAMPLES_PERCENT);
        struct chunk *chunk = samples_left && (may_go_on || samples_left == samples->count)
                                  ? samples->chunks[samples_left - 1]
                                  : NULL;
        struct interval_chunk *other =
            intervals_left && (may_go_on || intervals_left == intervals->count)
                ? intervals->chunks[intervals_left - 1]
                : NULL;
        if (chunk && (!other || chunk->times.end_ns >= other->times.end_ns)) {
            for (size_t i = 0; i < chunk->count; i++)
                keep_site(copier, &chunk->samples[i].site);
            samples_left--;
        } else if (other) {
            for (size_t i = 0; i < other->count; i++)
                keep_site(copier, &other->intervals[i].site);
            intervals_left--;
        } else {
            break;
        }
    }
    sample_log_keep(samples, samples->count - samples_left);
    interval_log_keep(intervals, intervals->count - intervals_left);
}

/* Names come before stacks, and real names before the bare addresses of dead processes. */
static void keep_named_symbols(struct copier *copier)
{
    /* The newest samples may have taken more than their share, but not that of the names. */
    size_t percent_bytes = copier->target_bytes / 100;
    size_t limit_bytes = MAX(percent_bytes * NAMED_SYMBOLS_PERCENT,
                             totals_bytes(&copier->fresh) +
                                 percent_bytes * (NAMED_SYMBOLS_PERCENT - BARE_SYMBOLS_PERCENT));
    for (uint32_t id = 0; id < copier->from->symbols.count; id++) {
        const struct symbol *symbol = catalog_symbol(copier->from, id);
        if ((symbol->stands_for_image && symbol->image_name) || symbol->stands_for_task)
            continue;
        bool is_placeholder = !symbol->image_name && symbol->name[0] == '[';
        if (is_placeholder || (symbol->image_name && totals_bytes(&copier->fresh) < limit_bytes))
            keep_symbol(copier, id);
    }
}

static void add_forgotten(struct copier *copier, uint32_t old_symbol, uint64_t weight)
{
    uint32_t frame = bare_frame_of_symbol(copier, old_symbol);
    /* [other] has no total of its own: one stack may hold several of the symbols in it. */
    if (!copier->bare_frames[old_symbol])
        return;
    uint32_t symbol = catalog_frame(copier->fresh.catalog, frame)->symbol;
    map_put(&copier->fresh.forgotten, symbol, map_get(&copier->fresh.forgotten, symbol) + weight);
}

/* Keeps the leaf, and credits each caller with the weight that it would have had. */
static uint32_t cut_stack(struct copier *copier, const struct site *site)
{
    struct catalog *to = copier->fresh.catalog;
    uint32_t root = placeholder_frame(copier, NAME_FORGOTTEN_CALLERS);
    const char *root_name = catalog_describe_frame(to, root).name;
    const struct stack *leaf = catalog_stack(copier->from, site->stack);
    for (uint32_t id = leaf->caller; id != STACK_ROOT;) {
        const struct stack *stack = catalog_stack(copier->from, id);
        bool was_cut_before =
            stack->caller == STACK_ROOT &&
            strcmp(catalog_symbol(copier->from, stack->symbol)->name, root_name) == 0;
        if (!stack->recursive && stack->symbol != leaf->symbol && !was_cut_before && !site->state)
            add_forgotten(copier, stack->symbol, site->tally.weight);
        id = stack->caller;
    }
    note_loss(copier, DETAIL_CALLERS);
    return catalog_add_stack(to, catalog_add_stack(to, STACK_ROOT, root),
                             bare_frame_of_symbol(copier, leaf->symbol));
}

static uint32_t program_thread(struct copier *copier, uint32_t id)
{
    if (!copier->programs[id]) {
        const char *name = catalog_thread(copier->from, id)->process_name;
        struct thread program = {.pid = PID_UNKNOWN,
                                 .tid = 0,
                                 .process_name =
                                     has_room(copier, PROGRAM_NAMES_PERCENT) ? name : NAME_OTHER};
        copier->programs[id] = catalog_add_thread(copier->fresh.catalog, &program) + 1;
    }
    return copier->programs[id] - 1;
}

static void note_folded(struct copier *copier, const struct site *site)
{
    const struct catalog_thread *thread = catalog_thread(copier->from, site->thread);
    if (site->state || thread->pid == PID_UNKNOWN)
        return;
    uint64_t key = process_identity(thread->pid, thread->process_name);
    map_put(copier->folded, key, map_get(copier->folded, key) + site->tally.weight);
}

static void fold_site(struct copier *copier, struct site site)
{
    const struct thread_state *state = catalog_state(copier->from, site.state);
    note_loss(copier, DETAIL_PLACES);
    if (state && (state->state == STATE_RUNNING || state->state == STATE_EXITED))
        return; /* these say something only of a thread */
    if (state)
        site.state = catalog_add_state(copier->fresh.catalog,
                                       &(struct thread_state){.state = state->state,
                                                              .wait_class = state->wait_class,
                                                              .is_idle = state->is_idle});
    site.stack = has_room(copier, OLD_STACKS_PERCENT)
                     ? copy_stack(copier, site.stack, copier->bare_stacks, bare_frame)
                     : cut_stack(copier, &site);
    note_folded(copier, &site);
    site.thread = program_thread(copier, site.thread);
    totals_add(&copier->fresh, &site);
}

struct ranked_site {
    uint64_t weight;
    uint32_t number;
};

static int heaviest_first(const void *first, const void *second)
{
    const struct ranked_site *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;
    return a->number < b->number ? -1 : 1;
}

static void fold_old_sites(struct copier *copier)
{
    struct ranked_site *ranked = xcalloc(copier->old->sites.count, sizeof *ranked);
    size_t count = 0;
    for (uint32_t number = 0; number < copier->old->sites.count; number++)
        if (!copier->sites[number])
            ranked[count++] =
                (struct ranked_site){totals_site(copier->old, number)->tally.weight, number};
    qsort(ranked, count, sizeof *ranked, heaviest_first);
    for (size_t i = 0; i < count; i++) {
        struct site site = *totals_site(copier->old, ranked[i].number);
        site.stack = copier->resolved[ranked[i].number];
        fold_site(copier, site);
    }
    free(ranked);

    const struct map *forgotten = &copier->old->forgotten;
    for (size_t i = 0; i < forgotten->capacity; i++)
        if (forgotten->entries[i].value)
            add_forgotten(copier, (uint32_t)forgotten->entries[i].key, forgotten->entries[i].value);
}

void compact(struct history *history, size_t target_bytes)
{
    struct totals *totals = &history->totals;
    const struct catalog *from = totals->catalog;
    struct arena scratch = {0};
    struct copier copier = {.old = totals,
                            .from = from,
                            .fresh = totals_make(),
                            .folded = &history->folded,
                            .target_bytes = target_bytes};
    copier.fresh.detail_loss = totals->detail_loss;
    copier.fresh.catalog->generation = from->generation + 1;
    copier.resolved = arena_alloc(&scratch, totals->sites.count * sizeof *copier.resolved);
    for (uint32_t i = 0; i < totals->sites.count; i++)
        copier.resolved[i] =
            inlining_resolve(totals->catalog, totals_site(totals, i)->stack, false);
    const struct {
        uint32_t **ids;
        size_t count;
    } tables[] = {
        {&copier.sites, totals->sites.count},       {&copier.images, from->images.count},
        {&copier.frames, from->frames.count},       {&copier.stacks, from->stacks.count},
        {&copier.bare_frames, from->symbols.count}, {&copier.bare_stacks, from->stacks.count},
        {&copier.programs, from->threads.count},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        size_t size = tables[i].count * sizeof(uint32_t);
        *tables[i].ids = memset(arena_alloc(&scratch, size), 0, size);
    }

    keep_recent_samples(&copier, &history->samples, &history->intervals);
    keep_named_symbols(&copier);
    fold_old_sites(&copier);

    arena_release(&scratch);
    totals_release(totals);
    *totals = copier.fresh;
}
