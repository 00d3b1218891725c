#include "core/profile/thread_tree.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/map.h"

enum {
    LEVEL_COUNT = RUNNER_THREAD + 1,
};

struct draft {
    struct runner runner;
    const char *name;
    uint64_t number;               /* the pid or tid, which orders those of one name */
    uint32_t lineage[LEVEL_COUNT]; /* its program, process and thread, as far as it has them */
    uint32_t first_path;           /* of a thread: an index plus one, or 0 */
    uint64_t busiest_weight;
};

struct builder {
    const struct profile *profile;
    bool by_name;
    struct draft *drafts;
    size_t count;
    size_t capacity;
    struct map draft_of_key;
    uint32_t *next_path; /* links the paths of each thread */
};

static uint32_t find_draft(struct builder *builder, enum runner_level level,
                           const struct catalog_thread *thread)
{
    const uint64_t keys[] = {thread->program_key, thread->process_key, thread->key};
    uint64_t key = hash_pair(level, keys[level]);
    if (!map_get(&builder->draft_of_key, key)) {
        bool is_thread = level == RUNNER_THREAD;
        builder->drafts = xreserve(builder->drafts, &builder->capacity, builder->count + 1,
                                   sizeof *builder->drafts);
        builder->drafts[builder->count++] = (struct draft){
            .runner = {level, keys[level]},
            .name = is_thread ? (thread->name ? thread->name : "") : thread->process_name,
            .number = is_thread ? thread->tid : (uint64_t)thread->pid,
        };
        map_put(&builder->draft_of_key, key, builder->count);
    }
    return (uint32_t)map_get(&builder->draft_of_key, key) - 1;
}

/* Returns the thread's draft, after making those of its process and program if they are new. */
static uint32_t add_thread(struct builder *builder, uint32_t id)
{
    const struct catalog_thread *thread = catalog_thread(builder->profile->catalog, id);
    uint32_t lineage[LEVEL_COUNT] = {0};
    for (int level = RUNNER_PROGRAM; level < LEVEL_COUNT; level++) {
        size_t count = builder->count;
        lineage[level] = find_draft(builder, level, thread);
        if (builder->count == count)
            continue;
        memcpy(builder->drafts[count].lineage, lineage, sizeof lineage);
        builder->drafts[count].runner.thread = id;
        if (level > RUNNER_PROGRAM)
            builder->drafts[lineage[level - 1]].runner.child_count++;
    }
    return lineage[RUNNER_THREAD];
}

static void add_paths(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    uint32_t *draft_of_thread = xcalloc(profile->catalog->threads.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < profile->path_count; i++) {
        const struct path *path = &profile->paths[i];
        /* Draft 0 is a program, so 0 can mean that the thread has none yet. */
        if (!draft_of_thread[path->thread])
            draft_of_thread[path->thread] = add_thread(builder, path->thread);
        struct draft *thread = &builder->drafts[draft_of_thread[path->thread]];
        builder->next_path[i] = thread->first_path;
        thread->first_path = i + 1;
        const char *kind = path->core_kind ? strchr(CORE_KINDS, path->core_kind) : NULL;
        for (int level = RUNNER_PROGRAM; level < LEVEL_COUNT; level++) {
            struct draft *draft = &builder->drafts[thread->lineage[level]];
            tally_add(&draft->runner.tally, &path->tally);
            if (kind)
                draft->runner.kind_weights[kind - CORE_KINDS] += path->tally.weight;
        }
    }
    free(draft_of_thread);
}

static void adopt_threads(struct builder *builder)
{
    for (size_t i = 0; i < builder->count; i++) {
        const struct draft *draft = &builder->drafts[i];
        for (unsigned level = RUNNER_PROGRAM; level < draft->runner.level; level++) {
            struct draft *ancestor = &builder->drafts[draft->lineage[level]];
            ancestor->runner.descendant_count++;
            if (draft->runner.level == RUNNER_THREAD &&
                draft->runner.tally.weight > ancestor->busiest_weight) {
                ancestor->busiest_weight = draft->runner.tally.weight;
                ancestor->runner.thread = draft->runner.thread;
            }
        }
    }
}

struct place {
    const struct builder *builder;
    const struct draft *draft;
};

static int compare_siblings(const struct draft *a, const struct draft *b, bool by_name)
{
    if (!by_name && a->runner.tally.weight != b->runner.tally.weight)
        return a->runner.tally.weight > b->runner.tally.weight ? -1 : 1;
    int order = strcmp(a->name, b->name);
    if (order || a->number != b->number)
        return order ? order : (a->number < b->number ? -1 : 1);
    return a->runner.key < b->runner.key ? -1 : 1;
}

static int parents_first(const void *first, const void *second)
{
    const struct builder *builder = ((const struct place *)first)->builder;
    const struct draft *a = ((const struct place *)first)->draft;
    const struct draft *b = ((const struct place *)second)->draft;
    for (unsigned level = 0; level <= a->runner.level && level <= b->runner.level; level++)
        if (a->lineage[level] != b->lineage[level])
            return compare_siblings(&builder->drafts[a->lineage[level]],
                                    &builder->drafts[b->lineage[level]], builder->by_name);
    return (int)a->runner.level - (int)b->runner.level;
}

/* `weights` is by symbol, and is all zeros before and after. */
static void find_hottest(const struct builder *builder, const struct place *family,
                         struct runner *runner, uint64_t *weights)
{
    const struct profile *profile = builder->profile;
    for (int is_clearing = 0; is_clearing < 2; is_clearing++) {
        for (size_t i = 0; i <= runner->descendant_count; i++) {
            for (uint32_t at = family[i].draft->first_path; at; at = builder->next_path[at - 1]) {
                const struct path *path = &profile->paths[at - 1];
                uint32_t symbol = catalog_stack(profile->catalog, path->stack)->symbol;
                weights[symbol] = is_clearing ? 0 : weights[symbol] + path->tally.weight;
                if (!is_clearing && weights[symbol] >= runner->hottest_weight) {
                    runner->hottest_weight = weights[symbol];
                    runner->hottest_symbol = symbol;
                }
            }
        }
    }
}

static struct runners list_rows(const struct builder *builder, const struct place *places)
{
    struct runners runners = {.rows = xcalloc(builder->count, sizeof *runners.rows)};
    uint64_t *weights = xcalloc(builder->profile->catalog->symbols.count, sizeof *weights);
    for (size_t i = 0; i < builder->count; i++) {
        struct runner runner = places[i].draft->runner;
        const struct draft *program = &builder->drafts[places[i].draft->lineage[RUNNER_PROGRAM]];
        bool has_program_row = program->runner.child_count > 1;
        for (int kind = 0; kind < CORE_KIND_COUNT && runner.level == RUNNER_PROGRAM; kind++)
            runners.kind_weights[kind] += runner.kind_weights[kind];
        if (runner.level == RUNNER_PROGRAM && !has_program_row)
            continue;
        runner.depth = runner.level - !has_program_row;
        find_hottest(builder, &places[i], &runner, weights);
        runners.rows[runners.count++] = runner;
    }
    free(weights);
    return runners;
}

struct runners runners_build(const struct profile *profile, bool by_name)
{
    struct builder builder = {profile, by_name};
    builder.drafts = xreserve(NULL, &builder.capacity, LEVEL_COUNT, sizeof *builder.drafts);
    builder.next_path = xcalloc(profile->path_count, sizeof *builder.next_path);
    add_paths(&builder);
    adopt_threads(&builder);
    struct place *places = xcalloc(builder.count, sizeof *places);
    for (size_t i = 0; i < builder.count; i++)
        places[i] = (struct place){&builder, &builder.drafts[i]};
    qsort(places, builder.count, sizeof *places, parents_first);
    struct runners runners = list_rows(&builder, places);
    free(places);
    free(builder.drafts);
    free(builder.next_path);
    map_release(&builder.draft_of_key);
    return runners;
}

void runners_release(struct runners *runners)
{
    free(runners->rows);
    *runners = (struct runners){0};
}

const struct catalog_thread *runners_busiest_thread(const struct profile *profile, uint64_t key)
{
    const struct catalog *catalog = profile->catalog;
    bool *has_key = xcalloc(catalog->stacks.count, sizeof *has_key);
    for (uint32_t id = STACK_ROOT + 1; id < catalog->stacks.count; id++) {
        const struct stack *stack = catalog_stack(catalog, id);
        const struct symbol *symbol = catalog_symbol(catalog, stack->symbol);
        has_key[id] = has_key[stack->caller] || symbol->key == key || symbol->image_key == key;
    }
    uint64_t *weights = xcalloc(catalog->threads.count, sizeof *weights);
    uint64_t most = 0;
    const struct catalog_thread *busiest = NULL;
    for (size_t i = 0; i < profile->path_count; i++) {
        const struct path *path = &profile->paths[i];
        weights[path->thread] += has_key[path->stack] ? path->tally.weight : 0;
        if (weights[path->thread] > most) {
            most = weights[path->thread];
            busiest = catalog_thread(catalog, path->thread);
        }
    }
    free(weights);
    free(has_key);
    return busiest;
}
