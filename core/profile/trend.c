#include "core/profile/trend.h"

#include <math.h>
#include <stdlib.h>

#define SMALLEST_MOVE 0.005

/* `id` is a symbol's or a thread's, whichever the group goes by. */
static uint64_t key_of(const struct catalog *catalog, uint32_t id, enum table_group group)
{
    switch (group) {
    case GROUP_SYMBOL:
        return catalog_symbol(catalog, id)->key;
    case GROUP_IMAGE:
        return catalog_symbol(catalog, id)->image_key;
    case GROUP_THREAD:
        return catalog_thread(catalog, id)->key;
    case GROUP_PROCESS:
        return catalog_thread(catalog, id)->process_key;
    }
    return 0;
}

struct trend trend_build(const struct profile *previous, enum table_group group)
{
    const struct catalog *catalog = previous->catalog;
    bool by_code = group == GROUP_SYMBOL || group == GROUP_IMAGE;
    uint32_t count = by_code ? catalog->symbols.count : catalog->threads.count;
    uint64_t *weights = xcalloc(count, sizeof *weights);
    for (size_t i = 0; i < previous->stack_total_count; i++) {
        const struct stack_total *sum = &previous->stack_totals[i];
        weights[by_code ? catalog_stack(catalog, sum->stack)->symbol : sum->thread] +=
            sum->tally.weight;
    }
    struct trend trend = {.weight = previous->tally.weight, .samples = previous->tally.samples};
    for (uint32_t id = 0; id < count; id++) {
        uint64_t key = key_of(catalog, id, group);
        if (weights[id])
            map_put(&trend.weights, key, map_get(&trend.weights, key) + weights[id]);
    }
    free(weights);
    return trend;
}

void trend_release(struct trend *trend)
{
    map_release(&trend->weights);
    trend->weight = 0;
}

int trend_of(const struct trend *trend, const struct profile *profile, const struct table_row *row)
{
    /* The thinner of the two decides what chance can do, and a first table is very thin. */
    double samples = fmin((double)trend->samples, (double)profile->tally.samples);
    if (!trend->weight || samples == 0)
        return 0;
    double before = (double)map_get(&trend->weights, row->key) / (double)trend->weight;
    double now = profile_share(profile, row->self.weight);
    double mean = (before + now) / 2;
    double variance = mean * (1 - mean) / samples;
    double move = now - before;
    /* Two standard errors are enough, since two refreshes have most of their samples in common. */
    if (fabs(move) < SMALLEST_MOVE || move * move <= 4 * variance)
        return 0;
    return move > 0 ? 1 : -1;
}
