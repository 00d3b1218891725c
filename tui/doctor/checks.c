#include "tui/doctor/checks.h"

#include <math.h>
#include <string.h>

#include "core/base/buffer.h"
#include "core/profile/table.h"
#include "tui/cli/demo.h"

enum {
    LEAST_SAMPLES = 100,
    LEAST_MHZ = 200,
    MOST_MHZ = 8000,
    MOST_WATTS = 1000,
};

/* The workload wants half a core. A wrong time base is off by a factor of 24 or more. */
#define LEAST_CORES 0.03
#define MOST_CORES 2.0

/* Weights are by `total`, since the functions call the clock. */
static uint64_t weight_of(const struct table *table, const char *function)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->rows[i].name, function) == 0)
            return table->rows[i].total;
    return 0;
}

static bool judge_samples(const struct profile *profile, struct findings *findings)
{
    unsigned long long count = profile->tally.samples, losses = profile->losses;
    double seconds = (double)profile->covered_ns / NS_PER_S;
    double cores = profile_cores_busy(profile, profile->tally.weight);
    if (count < LEAST_SAMPLES)
        return findings_add(findings, "samples", VERDICT_WRONG,
                            "only %llu in %.1f s of a busy program; " REPORT_IT, count, seconds);
    if (cores < LEAST_CORES || cores > MOST_CORES)
        return findings_add(findings, "samples", VERDICT_WRONG,
                            "they add up to %.2f cores, for a program that uses half of one; "
                            "if the machine is not overloaded, " REPORT_IT,
                            cores);
    return findings_add(findings, "samples", VERDICT_OK, "%llu in %.1f s, with %llu losses", count,
                        seconds, losses);
}

static bool judge_names(const struct table *table, struct findings *findings)
{
    for (size_t i = 0; i < WORKLOAD_SHARE_COUNT; i++)
        if (!weight_of(table, workload_shares[i].function))
            return findings_add(findings, "names", VERDICT_WRONG,
                                "no sample names %s; if xctop was stripped, build it again; "
                                "else " REPORT_IT,
                                workload_shares[i].function);
    return findings_add(findings, "names", VERDICT_OK, "the workload's functions are named");
}

static double shared_weight(const struct table *table)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < WORKLOAD_SHARE_COUNT; i++)
        sum += weight_of(table, workload_shares[i].function);
    return (double)sum;
}

static bool judge_stacks(const struct table *table, struct findings *findings)
{
    double percent =
        fmin(100, 100 * (double)weight_of(table, WORKLOAD_SHARED_CALLER) / shared_weight(table));
    if (percent < 85)
        return findings_add(findings, "stacks", VERDICT_WRONG,
                            "only %.0f%% lead back to their caller, " WORKLOAD_SHARED_CALLER
                            "; " REPORT_IT,
                            percent);
    return findings_add(findings, "stacks", VERDICT_OK, "%.0f%% lead back to their caller",
                        percent);
}

/* A share may be off by 3 points and three standard errors; an estimate by 5 points more. */
static bool judge_shares(const struct run *run, const struct profile *profile,
                         const struct table *table, struct findings *findings)
{
    double sum = shared_weight(table);
    double samples = (double)profile->tally.samples * sum / (double)profile->tally.weight;
    double allowed = (run->facts[FACT_ESTIMATE].number ? 8 : 3) + 3 * 50 / sqrt(samples);
    struct buffer found = {0}, known = {0};
    bool is_right = true;
    for (size_t i = 0; i < WORKLOAD_SHARE_COUNT; i++) {
        double percent = 100 * (double)weight_of(table, workload_shares[i].function) / sum;
        is_right = is_right && fabs(percent - workload_shares[i].percent) <= allowed;
        buffer_printf(&found, "%s%.1f", i ? "/" : "", percent);
        buffer_printf(&known, "%s%d", i ? "/" : "", workload_shares[i].percent);
    }
    findings_add(findings, "shares", is_right ? VERDICT_OK : VERDICT_WRONG, "%s for a true %s%s",
                 found.data, known.data, is_right ? "" : "; " REPORT_IT);
    buffer_release(&found);
    buffer_release(&known);
    return is_right;
}

static bool holds_late_function(const struct run *run, const struct event *marker)
{
    int64_t error_ns = run_clock_error(run, marker);
    struct range making = marker_making(marker);
    struct profile *profile = history_query(
        run->history, (struct range){making.start_ns - error_ns, making.end_ns + error_ns});
    struct table table = table_build(profile, GROUP_SYMBOL);
    bool holds = weight_of(&table, WORKLOAD_LATE_FUNCTION) > 0;
    table_release(&table);
    profile_free(profile);
    return holds;
}

/* The feed and the sampler stamp their events apart, so this also tests that their clocks agree. */
static void judge_frames(const struct run *run, struct findings *findings)
{
    struct marker_list markers = markers_in(run->markers, RANGE_ALL);
    bool is_marked = false, is_explained = false, is_aligned = false;
    for (size_t i = 0; i < markers.count && !is_explained; i++) {
        if (markers.events[i].marker.kind != MARKER_HITCH)
            continue;
        is_marked = true;
        is_aligned = run_can_align(run, &markers.events[i]);
        is_explained = holds_late_function(run, &markers.events[i]);
    }
    if (!is_marked)
        findings_add(findings, "frames", VERDICT_WRONG,
                     "the workload's late frame has no marker; " REPORT_IT);
    else if (run->facts[FACT_ESTIMATE].number)
        findings_add(findings, "frames", VERDICT_OK,
                     "the late frame is marked; this source cannot say what ran in it");
    else if (!is_aligned)
        findings_add(findings, "frames", VERDICT_WRONG,
                     "the samples' clock is too uncertain to explain the late frame; " REPORT_IT);
    else if (is_explained)
        findings_add(findings, "frames", VERDICT_OK,
                     "the late frame is marked, and " WORKLOAD_LATE_FUNCTION " ran in it");
    else
        findings_add(findings, "frames", VERDICT_WRONG,
                     "no sample of " WORKLOAD_LATE_FUNCTION " falls in the late frame, so their "
                     "clocks differ; " REPORT_IT);
}

bool judge_profile(const struct run *run, struct findings *findings)
{
    struct profile *profile = run_totals(run);
    struct table table = table_build(profile, GROUP_SYMBOL);
    bool is_sound = judge_samples(profile, findings) && judge_names(&table, findings);
    if (is_sound) {
        is_sound = judge_stacks(&table, findings);
        is_sound = judge_shares(run, profile, &table, findings) && is_sound;
        judge_frames(run, findings);
    }
    table_release(&table);
    profile_free(profile);
    return is_sound;
}

static void judge_load(const struct run *run, struct findings *findings)
{
    size_t count = readings_cpu_count(run->readings);
    double cores = readings_cores(run->readings, 0, RANGE_ALL).load * (double)count;
    if (!count || isnan(cores))
        findings_add(findings, "load", VERDICT_WRONG, "no core's load was read; " REPORT_IT);
    else if (cores < LEAST_CORES)
        findings_add(findings, "load", VERDICT_WRONG,
                     "all cores read as idle while the workload ran; " REPORT_IT);
    else
        findings_add(findings, "load", VERDICT_OK, "%.1f of %zu cores busy", cores, count);
}

static void judge_clocks(const struct run *run, struct findings *findings)
{
    float least = NAN, most = NAN;
    bool is_nominal = false;
    for (size_t cpu = 0; cpu < readings_cpu_count(run->readings); cpu++) {
        struct core_reading core = readings_core(run->readings, (int)cpu, RANGE_ALL);
        least = fminf(least, core.mhz);
        most = fmaxf(most, core.mhz);
        is_nominal = is_nominal || core.clock_kind == CLOCK_KIND_NOMINAL;
    }
    if (isnan(most))
        findings_add(findings, "clocks", VERDICT_UNAVAILABLE,
                     "none can be read: a virtual machine has none, and an Intel Mac needs sudo");
    else if (least < LEAST_MHZ || most > MOST_MHZ)
        findings_add(findings, "clocks", VERDICT_WRONG,
                     "%.0f to %.0f MHz, which no core runs at; " REPORT_IT, least, most);
    else
        findings_add(findings, "clocks", VERDICT_OK, "%.0f to %.0f MHz%s", least, most,
                     is_nominal ? ", nominal" : "");
}

static void judge_power(const struct run *run, struct findings *findings)
{
    float watts = readings_system(run->readings, RANGE_ALL).watts;
    if (isnan(watts))
        findings_add(findings, "power", VERDICT_UNAVAILABLE,
                     "none can be read: it takes Apple silicon, or sudo on an Intel Mac");
    else if (watts <= 0 || watts > MOST_WATTS)
        findings_add(findings, "power", VERDICT_WRONG, "%g W, which no busy CPU draws; " REPORT_IT,
                     watts);
    else
        findings_add(findings, "power", VERDICT_OK, "%.1f W", watts);
}

void judge_readings(const struct run *run, struct findings *findings)
{
    judge_load(run, findings);
    judge_clocks(run, findings);
    judge_power(run, findings);
}
