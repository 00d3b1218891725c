#include "core/hitches/explain.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define DEFAULT_PERIOD_NS (NS_PER_S / 60)

/* How far before a frame the thread's last stack is looked for. */
#define LOOK_BACK_NS NS_PER_S

enum {
    FEWEST_SAMPLE_PERIODS = 4,    /* in a frame, to tell running from waiting */
    FEWEST_COUNTED_SAMPLES = 8,   /* to take the clock from cycle counts */
    COARSE_CLOCK_FRAMES = 4,      /* a longer mean can hide a dip */
    EFFICIENCY_CORE_SLOWDOWN = 3, /* about the most that such a core takes for the same work */
};

/* The verdicts' thresholds. A frame has only tens of samples, so each lies well above their noise.
 */
static const double SLOW_CLOCK_BELOW = 0.8;   /* the clock, as a share of the usual one */
static const double CHANGED_MIX_ABOVE = 0.25; /* a symbol's share of the work, less its usual */
static const double BUSIER_ABOVE = 1.25;      /* time on a CPU, as a multiple of the usual */
static const double MOSTLY_OFF_BELOW = 0.5;   /* the share of the frame on a CPU */
static const double NEVER_RESTED_ABOVE = 0.9; /* the same */

/* The samples of one thread, added up. */
struct usage {
    const struct readings *readings;
    uint32_t thread;
    uint64_t weight;
    uint64_t by_kind[CHAR_MAX + 1];
    uint64_t cycles, counted_weight, counted_samples;
    double mhz, requested_mhz, clocked_weight; /* the first two are multiplied by weight */
    uint8_t clock_kind;
};

static void add_clock(struct usage *usage, const struct core_reading *core, double weight)
{
    usage->mhz += core->mhz * weight;
    usage->requested_mhz += core->requested_mhz * weight;
    usage->clocked_weight += weight;
    if (core->clock_kind > usage->clock_kind)
        usage->clock_kind = core->clock_kind;
}

static void add_to_usage(void *context, const struct stored_sample *sample)
{
    struct usage *usage = context;
    const struct tick *tick = &sample->tick;
    if (sample->thread != usage->thread)
        return;
    struct core_reading core = readings_core(usage->readings, tick->cpu,
                                             (struct range){sample->time_ns, sample->time_ns + 1});
    usage->weight += tick->weight;
    usage->by_kind[(tick->core_kind ? tick->core_kind : core.kind) & CHAR_MAX] += tick->weight;
    if (!isnan(core.mhz))
        add_clock(usage, &core, (double)tick->weight);
    if (tick->cycles) {
        usage->cycles += tick->cycles;
        usage->counted_weight += tick->weight;
        usage->counted_samples += tick->count;
    }
}

static char commonest_kind(const struct usage *usage)
{
    int commonest = 1;
    for (int kind = 2; kind <= CHAR_MAX; kind++)
        if (usage->by_kind[kind] > usage->by_kind[commonest])
            commonest = kind;
    return (char)(usage->by_kind[commonest] ? commonest : 0);
}

/* The mean of the readings of the cores that the thread ran on, while it did. */
static struct core_reading clock_under(const struct usage *usage)
{
    double weight = usage->clocked_weight > 0 ? usage->clocked_weight : NAN;
    return (struct core_reading){.clock_kind = usage->clock_kind,
                                 .load = 1,
                                 .mhz = (float)(usage->mhz / weight),
                                 .requested_mhz = (float)(usage->requested_mhz / weight)};
}

/* Cycles over CPU time are a true clock, and as fine as the samples are. */
static double counted_mhz(const struct usage *usage)
{
    if (usage->counted_samples < FEWEST_COUNTED_SAMPLES || usage->counted_weight == 0)
        return NAN;
    return (double)usage->cycles * 1000 / (double)usage->counted_weight;
}

struct inquiry {
    const struct run *run;
    const struct event *marker;
    struct suspect_finder *finder;
    struct range making;
    int64_t period_ns;
    int64_t covered_ns;
    struct usage then, usual;
};

static void compare_clocks(struct explanation *found, const struct inquiry *inquiry)
{
    const struct readings *readings = inquiry->run->readings;
    struct core_reading then = clock_under(&inquiry->then);
    found->throttled = core_is_throttled(&then);
    found->then.mhz = counted_mhz(&inquiry->then);
    found->usual.mhz = counted_mhz(&inquiry->usual);
    found->clock_kind = CLOCK_KIND_MEASURED;
    if (!isnan(found->then.mhz) && !isnan(found->usual.mhz))
        return;

    found->then.mhz = then.mhz;
    found->usual.mhz = clock_under(&inquiry->usual).mhz;
    found->clock_kind = then.clock_kind;
    int64_t read_ns = range_length(readings_extent(readings, inquiry->making));
    if (!isnan(then.mhz) && read_ns / COARSE_CLOCK_FRAMES > found->length_ns)
        found->coarse_clock_ns = read_ns;
}

static void compare_usage(struct explanation *found, struct inquiry *inquiry)
{
    const struct run *run = inquiry->run;
    inquiry->then = inquiry->usual =
        (struct usage){.readings = run->readings, .thread = found->thread};
    history_visit(run->history, inquiry->making, add_to_usage, &inquiry->then);
    suspects_visit_usual(inquiry->finder, inquiry->marker, add_to_usage, &inquiry->usual);
    int64_t usual_ns = suspects_usual_ns(inquiry->finder, inquiry->marker);

    /* Samples stand for whole periods, so they can add up to a little more than the frame. */
    found->then.busy = fmin((double)inquiry->then.weight / (double)inquiry->covered_ns, 1);
    found->on_cpu_ns = llround(found->then.busy * (double)found->length_ns);
    if (usual_ns >= inquiry->period_ns) {
        found->usual.busy = fmin((double)inquiry->usual.weight / (double)usual_ns, 1);
        found->usual_on_cpu_ns = llround(found->usual.busy * (double)inquiry->period_ns);
    }
    found->then.core_kind = commonest_kind(&inquiry->then);
    found->usual.core_kind = commonest_kind(&inquiry->usual);
    compare_clocks(found, inquiry);
}

struct thread_samples {
    uint32_t thread;
    struct stored_sample *samples;
    size_t count, capacity;
};

static void add_thread_sample(void *context, const struct stored_sample *sample)
{
    struct thread_samples *seen = context;
    if (sample->thread != seen->thread)
        return;
    seen->samples = xreserve(seen->samples, &seen->capacity, seen->count + 1, sizeof *sample);
    seen->samples[seen->count++] = *sample;
}

static int compare_times(const void *left, const void *right)
{
    const struct stored_sample *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void find_gap(struct explanation *found, const struct history *history, struct range making)
{
    struct thread_samples seen = {.thread = found->thread};
    history_visit(history, (struct range){making.start_ns - LOOK_BACK_NS, making.end_ns},
                  add_thread_sample, &seen);
    add_thread_sample(&seen,
                      &(struct stored_sample){.time_ns = making.end_ns, .thread = found->thread});
    qsort(seen.samples, seen.count, sizeof *seen.samples, compare_times);

    struct stored_sample last = {.stack = STACK_ROOT};
    for (size_t i = 0; i < seen.count; last = seen.samples[i++]) {
        struct range gap = {last.time_ns + (int64_t)last.tick.weight, seen.samples[i].time_ns};
        int64_t gap_ns = range_length(range_overlap(gap, making));
        if (gap_ns > found->gap_ns) {
            found->gap_ns = gap_ns;
            found->last_stack = last.stack;
        }
    }
    free(seen.samples);
}

static void add_to_thread_weights(void *context, const struct stored_sample *sample)
{
    ((uint64_t *)context)[sample->thread] += sample->tick.weight;
}

/* Ranks a thread as the one that draws: chosen, the marker's, main, any; 0 if it cannot be. */
static int fitness(const struct catalog_thread *thread, const struct event *marker, int64_t pid,
                   uint64_t thread_key)
{
    if (thread->key == thread_key)
        return 4;
    if (pid != PID_UNKNOWN && thread->pid != pid)
        return 0;
    if (marker->marker.tid && thread->tid == marker->marker.tid)
        return 3;
    return thread->is_main ? 2 : 1;
}

/* Among threads that fit equally well, as the main threads of several processes do: the busiest. */
static uint32_t choose_thread(const struct inquiry *inquiry, uint64_t thread_key)
{
    const struct catalog *catalog = history_catalog(inquiry->run->history);
    int64_t pid = suspects_pid(inquiry->finder, inquiry->marker);
    uint64_t *weights = xcalloc(catalog->threads.count + 1, sizeof *weights);
    history_visit(inquiry->run->history, inquiry->making, add_to_thread_weights, weights);
    suspects_visit_usual(inquiry->finder, inquiry->marker, add_to_thread_weights, weights);
    uint32_t best = EVERY_THREAD;
    int best_fitness = 0;
    for (uint32_t id = 0; id < catalog->threads.count; id++) {
        int fit = fitness(catalog_thread(catalog, id), inquiry->marker, pid, thread_key);
        if (fit > best_fitness || (fit > 0 && fit == best_fitness && weights[id] > weights[best])) {
            best = id;
            best_fitness = fit;
        }
    }
    free(weights);
    return best;
}

static bool samples_tell_time(const struct run *run, int64_t length_ns)
{
    const struct fact *facts = run->facts;
    int64_t rate = facts[FACT_RATE].number > 0 ? facts[FACT_RATE].number : 1000;
    bool counts_events =
        facts[FACT_UNIT].number == UNIT_CYCLES || facts[FACT_UNIT].number == UNIT_EVENTS;
    return !counts_events && !facts[FACT_ESTIMATE].number && length_ns > 0 &&
           length_ns >= FEWEST_SAMPLE_PERIODS * NS_PER_S / rate;
}

/* Whether the samples can explain the frame, three quarters of which they must cover. */
static bool can_tell(struct explanation *found, struct inquiry *inquiry)
{
    const struct run *run = inquiry->run;
    struct activity activity = {0};
    if (found->length_ns > 0)
        history_activity(run->history, inquiry->making, &activity, 1);
    inquiry->covered_ns = activity.covered_ns;
    found->has_losses = activity.lost;

    if (inquiry->making.end_ns > run->complete_ns)
        found->cause = CAUSE_PENDING;
    else if (inquiry->making.start_ns < history_horizon(run->history))
        found->cause = CAUSE_FORGOTTEN;
    else if (activity.covered_ns < found->length_ns / 4 * 3)
        found->cause = CAUSE_UNWATCHED;
    else if (!samples_tell_time(run, found->length_ns))
        found->cause = CAUSE_UNTIMED;
    else if (!run_can_align(run, inquiry->marker))
        found->cause = CAUSE_UNALIGNED;
    else
        return true;
    return false;
}

/* The GPU missed the period by itself, took half the frame or more, and outlasted the CPU. */
static bool gpu_is_to_blame(const struct explanation *found, int64_t period_ns)
{
    return found->gpu_ns > period_ns && found->gpu_ns >= found->length_ns / 2 &&
           found->gpu_ns > found->on_cpu_ns;
}

/*
 * Either one gap fills half the frame, or the work alone would have fitted into 80% of a period.
 * A late frame waits for the next refresh, so a gap must also exceed one period by a quarter.
 */
static bool was_off_cpu(const struct explanation *found, int64_t period_ns)
{
    bool has_long_gap = found->gap_ns > found->length_ns / 2 && found->gap_ns > period_ns / 4 * 5;
    bool would_have_fitted =
        found->on_cpu_ns < period_ns / 5 * 4 && found->then.busy < MOSTLY_OFF_BELOW;
    bool was_as_busy_as_ever = found->then.busy * BUSIER_ABOVE > found->usual.busy;
    return has_long_gap || (would_have_fitted && !was_as_busy_as_ever);
}

/* A slower core is to blame only if the work would have fitted into a frame on the usual one. */
static enum cause choose_cause(const struct explanation *found, int64_t period_ns, int64_t lead_ns)
{
    if (was_off_cpu(found, period_ns))
        return found->has_losses ? CAUSE_UNWATCHED : CAUSE_OFF_CPU;

    const struct suspect *culprit = &found->culprit;
    bool mix_changed =
        culprit->weight > 0 && !(culprit->share - culprit->usual_share <= CHANGED_MIX_ABOVE);
    double allowed_ns = fmax((double)period_ns, (double)lead_ns) * BUSIER_ABOVE;
    double frames_of_work = (double)found->on_cpu_ns / allowed_ns;
    double speed = found->then.mhz / found->usual.mhz;
    bool was_demoted =
        found->then.core_kind == 'E' && found->usual.core_kind && found->usual.core_kind != 'E';
    if (was_demoted && !mix_changed && frames_of_work <= EFFICIENCY_CORE_SLOWDOWN)
        return CAUSE_SLOW_CORE;
    if (speed < SLOW_CLOCK_BELOW && frames_of_work * speed <= 1 &&
        !(mix_changed && found->coarse_clock_ns))
        return CAUSE_SLOW_CLOCK;
    if (mix_changed)
        return CAUSE_FUNCTION;
    bool never_rested = found->then.busy > NEVER_RESTED_ABOVE;
    return never_rested || found->then.busy > found->usual.busy * BUSIER_ABOVE
               ? CAUSE_MORE_OF_THE_SAME
               : CAUSE_ELSEWHERE;
}

static void examine_thread(struct explanation *found, struct inquiry *inquiry, uint64_t thread_key)
{
    found->thread = choose_thread(inquiry, thread_key);
    compare_usage(found, inquiry);
    find_gap(found, inquiry->run->history, inquiry->making);
    struct suspects own = suspects_find(inquiry->finder, inquiry->marker, found->thread);
    if (own.count > 0)
        found->culprit = own.items[0];
    free(own.items);
    found->cause = choose_cause(found, inquiry->period_ns, inquiry->marker->marker.lead_ns);
}

struct explanation *explain(const struct run *run, const struct event *marker, uint64_t thread_key)
{
    int64_t period_ns = run->facts[FACT_FRAME_PERIOD].number;
    if (period_ns <= 0 || period_ns >= TIME_LIMIT_NS)
        period_ns = DEFAULT_PERIOD_NS;
    struct inquiry inquiry = {.run = run,
                              .marker = marker,
                              .finder = suspect_finder_new(run),
                              .making = marker_making(marker),
                              .period_ns = period_ns};

    struct explanation *found = xmalloc(sizeof *found);
    *found = (struct explanation){
        .catalog = catalog_retain((struct catalog *)history_catalog(run->history)),
        .kind = marker->marker.kind,
        .length_ns = range_length(inquiry.making),
        .gpu_ns = marker->marker.gpu_ns,
        .clock_error_ns = run_clock_error(run, marker),
        .thermal = readings_system(run->readings, inquiry.making).thermal,
        .thread = EVERY_THREAD,
        .usual_on_cpu_ns = -1,
        .then = {.busy = NAN, .mhz = NAN},
        .usual = {.busy = NAN, .mhz = NAN},
    };
    if (can_tell(found, &inquiry))
        examine_thread(found, &inquiry, thread_key);
    if (found->cause != CAUSE_PENDING && found->cause != CAUSE_UNALIGNED &&
        gpu_is_to_blame(found, inquiry.period_ns))
        found->cause = CAUSE_GPU;
    found->suspects = suspects_find(inquiry.finder, marker, EVERY_THREAD);

    suspect_finder_free(inquiry.finder);
    return found;
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    catalog_release(explanation->catalog);
    free(explanation->suspects.items);
    free(explanation);
}
