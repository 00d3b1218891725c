#include "core/run/history.h"

#include <stdlib.h>
#include <string.h>

#include "core/run/compact.h"
#include "core/run/coverage.h"

struct history {
    size_t budget_bytes;
    size_t compacted_bytes; /* the size of the totals after they were last compacted */
    enum unit unit;
    struct totals totals;
    struct sample_log log;
    struct coverage coverage;
    struct cpu_tally cpus[CPU_LIMIT]; /* of the whole run */
    size_t cpu_count;
};

struct history *history_new(size_t budget_bytes)
{
    struct history *history = xcalloc(1, sizeof *history);
    history->budget_bytes = budget_bytes;
    history->totals = totals_make();
    return history;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    totals_release(&history->totals);
    sample_log_release(&history->log);
    coverage_release(&history->coverage);
    free(history);
}

size_t history_bytes(const struct history *history)
{
    return sizeof *history + totals_bytes(&history->totals) + sample_log_bytes(&history->log) +
           coverage_bytes(&history->coverage);
}

int64_t history_horizon(const struct history *history)
{
    int64_t of_samples = history->log.horizon_ns;
    return of_samples > history->coverage.horizon_ns ? of_samples : history->coverage.horizon_ns;
}

const struct catalog *history_catalog(const struct history *history)
{
    return history->totals.catalog;
}

/* NULL for a CPU that is unknown. */
static struct cpu_tally *note_cpu(struct history *history, int cpu, char kind)
{
    if (cpu < 0 || cpu >= CPU_LIMIT)
        return NULL;
    if ((size_t)cpu >= history->cpu_count)
        history->cpu_count = (size_t)cpu + 1;
    if (kind)
        history->cpus[cpu].kind = kind;
    return &history->cpus[cpu];
}

static void prefetch_site(const struct history *history, const struct batch *batch,
                          const struct batch_ids *ids, size_t index)
{
    if (index >= batch->event_count || batch->events[index].kind != EVENT_SAMPLE)
        return;
    const struct sample_event *sample = &batch->events[index].sample;
    struct site site = {.stack = ids->stacks[index],
                        .thread = ids->threads[sample->thread],
                        .core_kind = (unsigned char)sample->tick.core_kind};
    interner_prefetch(&history->totals.sites, &site);
}

static void add_sample(struct history *history, const struct event *event, uint32_t stack,
                       uint32_t thread)
{
    struct tick tick = event->sample.tick;
    if (tick.weight > SAMPLE_WEIGHT_LIMIT)
        tick.weight = SAMPLE_WEIGHT_LIMIT;
    struct cpu_tally *cpu = note_cpu(history, tick.cpu, tick.core_kind);
    if (cpu) {
        cpu->samples += tick.count;
        cpu->weight += tick.weight;
        tick.core_kind = cpu->kind;
    } else {
        tick.cpu = CPU_UNKNOWN;
    }
    struct site site = {
        .stack = stack,
        .thread = thread,
        .core_kind = (unsigned char)tick.core_kind,
        .tally = {.weight = tick.weight,
                  .samples = tick.count,
                  .instructions = tick.instructions,
                  .cycles = tick.cycles},
    };
    sample_log_add(&history->log, event->time_ns, totals_add(&history->totals, &site), &tick);
}

/*
 * The totals may take 45% of the budget, and are compacted to two thirds of that: the old and the
 * new copy then fit in 75% together. Single samples get what the totals and that copy leave.
 */
static void keep_within_budget(struct history *history)
{
    size_t limit = history->budget_bytes / 100 * 45;
    size_t bytes = totals_bytes(&history->totals);
    /* If the last compaction could not reach its target, wait until they grow by a quarter. */
    if (bytes > limit && bytes > history->compacted_bytes / 4 * 5) {
        compact(&history->totals, &history->log, limit / 3 * 2);
        bytes = history->compacted_bytes = totals_bytes(&history->totals);
    }
    size_t taken = history_bytes(history) - sample_log_bytes(&history->log) + bytes / 4 * 3;
    size_t room = taken < history->budget_bytes ? history->budget_bytes - taken : 0;
    size_t chunks = room / sizeof(struct chunk);
    sample_log_keep(&history->log, chunks > 2 ? chunks : 2);
}

static void add_event(struct history *history, const struct event *event,
                      const struct batch_ids *ids, size_t index)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        add_sample(history, event, ids->stacks[index], ids->threads[event->sample.thread]);
        break;
    case EVENT_COVERED:
        coverage_add_covered(&history->coverage, event_range(event));
        break;
    case EVENT_LOSS:
        coverage_add_loss(&history->coverage, event_range(event));
        break;
    case EVENT_CORE:
        note_cpu(history, event->core.cpu, event->core.kind);
        break;
    case EVENT_FACT:
        if (event->fact.key == FACT_UNIT && (uint64_t)event->fact.number < UNIT_COUNT)
            history->unit = (enum unit)event->fact.number;
        break;
    case EVENT_SYSTEM:
    case EVENT_MARKER:
    case EVENT_FRAMES:
    case EVENT_ANCHORED:
    case EVENT_NOTICE:
    case RAW_EVENT_KINDS:
        break;
    }
}

void history_add(struct history *history, const struct batch *batch)
{
    struct batch_ids ids = catalog_add_batch(history->totals.catalog, batch);
    for (size_t i = 0; i < batch->event_count; i++) {
        prefetch_site(history, batch, &ids, i + PREFETCH_DISTANCE);
        add_event(history, &batch->events[i], &ids, i);
    }
    batch_ids_release(&ids);
    keep_within_budget(history);
}

struct range history_recent(const struct history *history, int64_t end_ns, int64_t span_ns)
{
    return coverage_recent(&history->coverage, end_ns, span_ns);
}

static struct range still_held(const struct history *history, struct range range)
{
    if (range.start_ns < history_horizon(history))
        range.start_ns = history_horizon(history);
    if (range.end_ns < range.start_ns)
        range.end_ns = range.start_ns;
    return range;
}

/* It has room for a stack total at every site. Pages that stay unused cost nothing. */
static struct profile *empty_profile(const struct history *history, struct range range)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->catalog = catalog_retain(history->totals.catalog);
    profile->range = range;
    profile->unit = history->unit;
    profile->stack_totals =
        xreallocarray(NULL, history->totals.sites.count, sizeof *profile->stack_totals);
    profile->cpu_count = history->cpu_count;
    profile->cpus = xcalloc(history->cpu_count, sizeof *profile->cpus);
    for (size_t cpu = 0; cpu < history->cpu_count; cpu++)
        profile->cpus[cpu].kind = history->cpus[cpu].kind;
    return profile;
}

static void add_stack_total(struct profile *profile, const struct site *site,
                            const struct tally *tally)
{
    profile->stack_totals[profile->stack_total_count++] =
        (struct stack_total){.stack = site->stack,
                             .thread = site->thread,
                             .core_kind = (char)site->core_kind,
                             .tally = *tally};
    tally_add(&profile->tally, tally);
}

/* A query goes as fast as these fit in the cache, and most sources fill only the first. */
struct site_sums {
    struct {
        uint64_t weight, samples;
    } * work;
    struct {
        uint64_t instructions, cycles;
    } * counters;
};

static void sum_by_site(const struct history *history, struct profile *profile,
                        struct site_sums sums)
{
    struct sample_walk walk = {.log = &history->log, .range = profile->range};
    for (const struct logged_sample *sample; (sample = sample_walk_next(&walk));) {
        sums.work[sample->site].weight += sample->weight;
        sums.work[sample->site].samples += sample->count;
        if (sample->cycles || sample->instructions) {
            sums.counters[sample->site].instructions += sample->instructions;
            sums.counters[sample->site].cycles += sample->cycles;
        }
        if (sample->cpu != CPU_UNKNOWN) {
            profile->cpus[sample->cpu].samples += sample->count;
            profile->cpus[sample->cpu].weight += sample->weight;
        }
    }
}

struct profile *history_query(const struct history *history, struct range range)
{
    struct profile *profile = empty_profile(history, still_held(history, range));
    if (profile->range.start_ns > range.start_ns)
        profile->detail_loss = DETAIL_SAMPLES;
    profile->covered_ns = coverage_ns(&history->coverage, profile->range);
    profile->losses = coverage_losses(&history->coverage, profile->range);

    uint32_t count = history->totals.sites.count;
    struct site_sums sums = {xcalloc(count, sizeof *sums.work),
                             xcalloc(count, sizeof *sums.counters)};
    sum_by_site(history, profile, sums);
    for (uint32_t i = 0; i < count; i++) {
        if (!sums.work[i].samples && !sums.work[i].weight)
            continue;
        const struct site *site = totals_site(&history->totals, i);
        struct tally tally = {.weight = sums.work[i].weight, .samples = sums.work[i].samples};
        if (site->tally.cycles || site->tally.instructions) {
            tally.instructions = sums.counters[i].instructions;
            tally.cycles = sums.counters[i].cycles;
        }
        add_stack_total(profile, site, &tally);
    }
    free(sums.work);
    free(sums.counters);
    return profile;
}

struct profile *history_totals(const struct history *history, struct range extent)
{
    const struct totals *totals = &history->totals;
    struct profile *profile = empty_profile(history, extent);
    profile->covered_ns = history->coverage.total_covered_ns;
    profile->losses = history->coverage.total_losses;
    profile->detail_loss = totals->detail_loss;
    memcpy(profile->cpus, history->cpus, history->cpu_count * sizeof *profile->cpus);
    for (uint32_t i = 0; i < totals->sites.count; i++)
        add_stack_total(profile, totals_site(totals, i), &totals_site(totals, i)->tally);

    profile->forgotten = xcalloc(totals->forgotten.count, sizeof *profile->forgotten);
    for (size_t i = 0; i < totals->forgotten.capacity; i++) {
        const struct map_entry *entry = &totals->forgotten.entries[i];
        if (entry->value)
            profile->forgotten[profile->forgotten_count++] =
                (struct forgotten_total){.symbol = (uint32_t)entry->key, .weight = entry->value};
    }
    return profile;
}

/* Where part `index` of `count` begins. */
static int64_t part_start(struct range range, size_t index, size_t count)
{
    int64_t length = range_length(range);
    return range.start_ns + length / (int64_t)count * (int64_t)index +
           length % (int64_t)count * (int64_t)index / (int64_t)count;
}

void history_activity(const struct history *history, struct range range, struct activity *parts,
                      size_t count)
{
    if (!count)
        return;
    int64_t *bounds = xcalloc(count + 1, sizeof *bounds);
    uint64_t *weights = xcalloc(count, sizeof *weights);
    for (size_t i = 0; i <= count; i++) {
        int64_t start_ns = part_start(range, i, count);
        bounds[i] = start_ns > history_horizon(history) ? start_ns : history_horizon(history);
    }
    sample_log_spread(&history->log, bounds, weights, count);
    for (size_t i = 0; i < count; i++) {
        struct range part = {bounds[i], bounds[i + 1]};
        parts[i] = (struct activity){.weight = weights[i],
                                     .covered_ns = coverage_ns(&history->coverage, part),
                                     .lost = coverage_losses(&history->coverage, part) > 0};
    }
    free(bounds);
    free(weights);
}

void history_visit(const struct history *history, struct range range,
                   void (*visit)(void *context, const struct stored_sample *sample), void *context)
{
    struct sample_walk walk = {.log = &history->log, .range = still_held(history, range)};
    for (const struct logged_sample *sample; (sample = sample_walk_next(&walk));) {
        const struct site *site = totals_site(&history->totals, sample->site);
        struct tick tick = {.weight = sample->weight,
                            .count = sample->count,
                            .instructions = sample->instructions,
                            .cycles = sample->cycles,
                            .cpu = (int16_t)sample->cpu,
                            .core_kind = (char)site->core_kind};
        visit(context, &(struct stored_sample){.time_ns = sample->time_ns,
                                               .stack = site->stack,
                                               .thread = site->thread,
                                               .tick = tick});
    }
}

void history_describe_coverage(const struct history *history, struct batch *batch)
{
    coverage_describe(&history->coverage, still_held(history, RANGE_ALL), batch);
}
