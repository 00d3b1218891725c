#include "core/run/compare.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/text.h"
#include "core/base/tidy.h"

enum {
    NOISE_STANDARD_ERRORS = 3,
    CARGO_HASH_DIGITS = 16,
};

static const char *text_of(const struct run *run, enum fact_key key)
{
    return run->facts[key].known ? run->facts[key].text : NULL;
}

static int64_t number_of(const struct run *run, enum fact_key key)
{
    return run->facts[key].known ? run->facts[key].number : 0;
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

static const char *describe_unit(const struct run *run)
{
    int64_t unit = number_of(run, FACT_UNIT);
    if (unit == UNIT_EVENTS && text_of(run, FACT_EVENT))
        return text_of(run, FACT_EVENT);
    return unit == UNIT_NS ? "time" : unit_name((enum unit)unit);
}

int compare_check(const struct run *now, const struct run *before, enum metric metric,
                  struct error *error)
{
    if (!describe_unit(before))
        return error_set(error, "the baseline holds no samples; give a recording or an export of "
                                "a profile");
    if (differ(describe_unit(now), describe_unit(before)))
        return error_set(error,
                         "the units differ: the baseline measures %s and this run measures %s; "
                         "record both in the same way",
                         describe_unit(before), describe_unit(now));
    if (metric == METRIC_WALL && !number_of(before, FACT_WAITS))
        return error_set(error, "the baseline holds no waits, so only CPU time compares; leave out "
                                "--waiting, or record the baseline with it");
    const char *source = text_of(now, FACT_SOURCE);
    const char *old_source = text_of(before, FACT_SOURCE);
    if (!differ(source, old_source))
        return 0;
    error_set(error,
              "the sources differ: the baseline is from %s and this run from %s, so an inlined "
              "function may count as itself in one and as its host in the other",
              old_source, source);
    return 1;
}

const char *compare_basis_name(enum compare_basis basis)
{
    return basis == PER_RUN ? "run" : "second";
}

/* A command that was stopped has done only part of its work, so it has a rate but no total. */
static bool is_whole_launch(struct compare_side side)
{
    return side.is_whole_run && number_of(side.run, FACT_SCOPE) == SCOPE_LAUNCHED &&
           !number_of(side.run, FACT_CUT_SHORT);
}

/*
 * For how long the command ran. A recording that does not say so has one run from its first sample
 * to its end; between several, the gaps cannot be told from time in which nothing ran.
 */
static int64_t run_time_ns(const struct run *run)
{
    if (run->facts[FACT_RUN_TIME].known || number_of(run, FACT_RUNS) > 1)
        return number_of(run, FACT_RUN_TIME);
    struct range covered = history_recent(run->history, RANGE_ALL.end_ns, TIME_LIMIT_NS);
    return range_length((struct range){covered.start_ns, run_extent(run).end_ns});
}

/* How many runs or seconds a side's samples stand for. Half a run was seen if half was covered. */
static double extent_of(struct compare_side side, enum compare_basis basis)
{
    int64_t ns = side.profile->covered_ns;
    if (basis == PER_RUN) {
        int64_t ran_ns = run_time_ns(side.run);
        double runs = fmax((double)number_of(side.run, FACT_RUNS), 1);
        return ns > 0 && ns < ran_ns ? runs * (double)ns / (double)ran_ns : runs;
    }
    if (ns <= 0)
        ns = range_length(side.profile->range);
    return ns > 0 ? (double)ns / NS_PER_S : 1;
}

/* Leaves out what a rebuild changes: the hashes of "bench-0123456789abcdef" and "f::h0123…". */
static uint64_t hash_without_build(const char *text)
{
    if (!text || text_starts_with(text, "0x"))
        return text ? hash_text(text) : 0;
    uint64_t hash = 0;
    while (*text) {
        size_t digits = strspn(text, "0123456789abcdef");
        size_t length = digits ? digits : 1;
        if (digits < CARGO_HASH_DIGITS)
            hash = hash_pair(hash, hash_bytes(text, length));
        text += length;
    }
    return hash;
}

struct pairing {
    struct table now;
    struct table before;
    size_t *partner; /* for each row of `now`, a row of `before` plus one, or 0 */
    bool *is_taken;  /* for each row of `before` */
};

enum likeness {
    SAME_KEY,
    SAME_NAMES, /* of the row and of its image, in another build */
    SAME_NAME,  /* as when ./old is compared with ./new */
};

static uint64_t key_for(const struct table_row *row, enum likeness likeness)
{
    if (likeness == SAME_KEY)
        return row->key;
    uint64_t image = likeness == SAME_NAMES ? hash_without_build(row->image_name) : 0;
    return hash_pair(hash_without_build(row->name), image);
}

/* Pairs rows that have no partner yet. Among several that are alike, the order decides. */
static void pair_rows(struct pairing *pairing, enum likeness likeness)
{
    struct map first_alike = {0};
    size_t *next_alike = xcalloc(pairing->before.count, sizeof *next_alike);
    for (size_t i = pairing->before.count; i-- > 0;) {
        if (pairing->is_taken[i])
            continue;
        uint64_t key = key_for(&pairing->before.rows[i], likeness);
        next_alike[i] = map_get(&first_alike, key);
        map_put(&first_alike, key, i + 1);
    }
    for (size_t i = 0; i < pairing->now.count && first_alike.count; i++) {
        if (pairing->partner[i])
            continue;
        uint64_t key = key_for(&pairing->now.rows[i], likeness);
        size_t partner = pairing->partner[i] = map_get(&first_alike, key);
        if (partner) {
            pairing->is_taken[partner - 1] = true;
            map_put(&first_alike, key, next_alike[partner - 1]);
        }
    }
    free(next_alike);
    map_release(&first_alike);
}

static struct pairing pair_tables(struct compare_side now, struct compare_side before,
                                  enum table_group group)
{
    struct pairing pairing = {.now = table_build(now.profile, group),
                              .before = table_build(before.profile, group)};
    table_sort(&pairing.now, ORDER_SELF);
    table_sort(&pairing.before, ORDER_SELF);
    pairing.partner = xcalloc(pairing.now.count, sizeof *pairing.partner);
    pairing.is_taken = xcalloc(pairing.before.count, sizeof *pairing.is_taken);
    pair_rows(&pairing, SAME_KEY);
    pair_rows(&pairing, SAME_NAMES);
    /* On a whole machine, the "main" of one program is not that of another. */
    if (number_of(now.run, FACT_SCOPE) != SCOPE_MACHINE)
        pair_rows(&pairing, SAME_NAME);
    return pairing;
}

struct extents {
    double now;
    double before;
    double tick_ns; /* a wait is measured whole, so it is as sure as that many samples; else 0 */
};

/* If nothing has changed, both sample counts are Poisson with one rate, which gives the error. */
static struct change measure(const struct table_row *row, struct tally before,
                             struct extents extents)
{
    struct change change = {
        .row = *row,
        .before = (double)before.weight / extents.before,
        .now = (double)row->self.weight / extents.now,
    };
    change.amount = change.now - change.before;
    double weight = (double)row->self.weight + (double)before.weight;
    double samples = (double)row->self.samples + (double)before.samples;
    if (extents.tick_ns > 0)
        samples = fmax(samples, weight / extents.tick_ns);
    double variance = samples > 0 ? weight * weight / samples / (extents.now * extents.before) : 0;
    change.is_noise =
        change.amount * change.amount <= NOISE_STANDARD_ERRORS * NOISE_STANDARD_ERRORS * variance;
    return change;
}

static struct change measure_vanished(const struct table_row *old, struct extents extents)
{
    struct table_row row = {
        .key = old->key,
        .name = old->name,
        .image_name = old->image_name,
        .process_name = old->process_name,
        .file = old->file,
        .is_inlined = old->is_inlined,
    };
    struct change change = measure(&row, old->self, extents);
    change.has_vanished = true;
    return change;
}

static int largest_first(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    if (fabs(a->amount) != fabs(b->amount))
        return fabs(a->amount) > fabs(b->amount) ? -1 : 1;
    if (a->row.self.weight != b->row.self.weight)
        return a->row.self.weight > b->row.self.weight ? -1 : 1;
    if (a->row.total != b->row.total)
        return a->row.total > b->row.total ? -1 : 1;
    int order = strcmp(a->row.name, b->row.name);
    return order ? order : (a->row.key > b->row.key) - (a->row.key < b->row.key);
}

struct comparison comparison_build(struct compare_side now, struct compare_side before,
                                   enum table_group group)
{
    bool per_run = now.run != before.run && is_whole_launch(now) && is_whole_launch(before);
    enum compare_basis basis = per_run ? PER_RUN : PER_SECOND;
    struct extents extents = {.now = extent_of(now, basis), .before = extent_of(before, basis)};
    if (now.profile->filter.metric == METRIC_WALL)
        extents.tick_ns = NS_PER_S / fmax((double)number_of(now.run, FACT_RATE), 1);
    struct pairing pairing = pair_tables(now, before, group);
    struct change *changes = xcalloc(pairing.now.count + pairing.before.count, sizeof *changes);
    size_t count = 0;
    for (size_t i = 0; i < pairing.now.count; i++) {
        size_t partner = pairing.partner[i];
        struct tally old = partner ? pairing.before.rows[partner - 1].self : (struct tally){0};
        changes[count++] = measure(&pairing.now.rows[i], old, extents);
    }
    for (size_t i = 0; i < pairing.before.count; i++)
        if (!pairing.is_taken[i] && pairing.before.rows[i].self.weight)
            changes[count++] = measure_vanished(&pairing.before.rows[i], extents);
    qsort(changes, count, sizeof *changes, largest_first);

    table_release(&pairing.now);
    table_release(&pairing.before);
    free(pairing.partner);
    free(pairing.is_taken);
    return (struct comparison){changes, count, basis,
                               (double)before.profile->tally.weight / extents.before,
                               (double)now.profile->tally.weight / extents.now};
}

void comparison_search(struct comparison *comparison, const char *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct table_row *row = &comparison->changes[i].row;
        if (search_finds(text, row->name, row->image_name))
            comparison->changes[kept++] = comparison->changes[i];
    }
    comparison->count = kept;
}

void comparison_sort(struct comparison *comparison, enum table_order order)
{
    static_assert(offsetof(struct change, row) == 0, "a change is sorted as its row");
    qsort(comparison->changes, comparison->count, sizeof *comparison->changes,
          table_comparator(order));
}

void comparison_release(struct comparison *comparison)
{
    free(comparison->changes);
    *comparison = (struct comparison){0};
}

struct label label_change(double amount, enum unit unit)
{
    struct label label = {"0"};
    double size = fabs(amount) + 0.5;
    uint64_t weight = size < (double)TIME_LIMIT_NS ? (uint64_t)size : TIME_LIMIT_NS;
    if (weight)
        snprintf(label.text, sizeof label.text, "%c%.30s", amount < 0 ? '-' : '+',
                 label_weight(weight, unit).text);
    return label;
}
