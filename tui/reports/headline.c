#include "tui/reports/headline.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/base/label.h"

void phrases_add(struct phrases *phrases, int rank, bool is_warning, const char *format, ...)
{
    if (phrases->count == PHRASE_LIMIT)
        return;
    struct phrase *phrase = &phrases->items[phrases->count++];
    *phrase = (struct phrase){.rank = rank, .is_warning = is_warning};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text, sizeof phrase->text, format, arguments);
    va_end(arguments);
}

static void add_target(struct phrases *phrases, const struct fact *facts)
{
    const struct fact *target = &facts[FACT_TARGET];
    if (facts[FACT_SCOPE].number == SCOPE_MACHINE)
        phrases_add(phrases, 1, false, "%s", target->text ? target->text : "all processes");
    else if (target->text && facts[FACT_RUNS].number > 1)
        phrases_add(phrases, 1, false, "%s (%lld runs)", target->text,
                    (long long)facts[FACT_RUNS].number);
    else if (target->text && target->number > 0)
        phrases_add(phrases, 1, false, "%s (%lld)", target->text, (long long)target->number);
    else if (target->text)
        phrases_add(phrases, 1, false, "%s", target->text);
}

static void add_source(struct phrases *phrases, const struct fact *facts)
{
    const char *source = facts[FACT_SOURCE].text;
    double hz = (double)facts[FACT_RATE].number;
    if (!source)
        return;
    if (facts[FACT_EVENT].text)
        phrases_add(phrases, 4, false, "%s %s", source, facts[FACT_EVENT].text);
    else if (hz >= 1000)
        phrases_add(phrases, 4, false, "%s %.3g kHz", source, hz / 1000);
    else if (hz > 0)
        phrases_add(phrases, 4, false, "%s %.0f Hz", source, hz);
    else
        phrases_add(phrases, 4, false, "%s", source);
}

/* Whole seconds once there are several, so that the header keeps still. */
static struct label label_span(int64_t ns)
{
    return label_duration(ns < NS_PER_S ? ns : (ns + NS_PER_S / 2) / NS_PER_S * NS_PER_S);
}

static void add_range(struct phrases *phrases, const struct run *run,
                      const struct time_selection *time_selection, const struct profile *profile)
{
    int64_t length_ns = range_length(profile->range);
    if (time_selection->mode == TIME_PINNED) {
        double at = (double)(profile->range.start_ns - run_extent(run).start_ns) / NS_PER_S;
        phrases_add(phrases, 0, false, "%s at %.*f s", label_duration(length_ns).text,
                    length_ns < NS_PER_S ? 2 : 1, at);
    } else if (time_selection->mode == TIME_WHOLE && length_ns > 0) {
        phrases_add(phrases, 2, false, "%s %s", time_selection->floor_ns ? "last" : "all",
                    time_selection->is_over ? label_duration(length_ns).text
                                            : label_span(length_ns).text);
    } else if (profile->covered_ns > 0) {
        phrases_add(phrases, 2, false, "last %s", label_span(profile->covered_ns).text);
    }
}

void headline_add_subject(struct phrases *phrases, const struct run *run,
                          const struct time_selection *time_selection,
                          const struct profile *profile)
{
    add_target(phrases, run->facts);
    add_source(phrases, run->facts);
    add_range(phrases, run, time_selection, profile);
    if (profile->unit == UNIT_NONE)
        return;
    phrases_add(phrases, 3, false, "%s sample%s", label_count(profile->tally.samples).text,
                profile->tally.samples == 1 ? "" : "s");
    double cores = profile_cores_busy(profile, profile->tally.weight);
    if (!isnan(cores))
        phrases_add(phrases, 5, false, "%.0f%% CPU", cores * 100);
    else if (profile->unit != UNIT_NS)
        phrases_add(phrases, 5, false, "%s %s",
                    label_weight(profile->tally.weight, profile->unit).text,
                    unit_name(profile->unit));
}

bool headline_is_thin(const struct time_selection *time_selection, const struct profile *profile)
{
    return time_selection->is_over && time_selection_is_whole_run(time_selection) &&
           profile->unit != UNIT_NONE && profile->tally.samples < THIN_SAMPLES;
}

void headline_add_caveats(struct phrases *phrases, const struct run *run,
                          const struct time_selection *time_selection,
                          const struct profile *profile)
{
    static const char *const detail_losses[] = {
        [DETAIL_PLACES] = "old samples have no threads or lines",
        [DETAIL_NAMES] = "light old symbols are in [other]",
        [DETAIL_SAMPLES] = "the range's start is forgotten",
    };
    if (profile->losses)
        phrases_add(phrases, 1, true, "data lost %s time%s", label_count(profile->losses).text,
                    profile->losses == 1 ? "" : "s");
    if (run->facts[FACT_ESTIMATE].number)
        phrases_add(phrases, 1, true, "an estimate");
    if (headline_is_thin(time_selection, profile))
        phrases_add(phrases, 2, true, "thin: under %d samples%s", THIN_SAMPLES,
                    run->facts[FACT_SCOPE].number == SCOPE_LAUNCHED ? ", try --repeat" : "");
    double covered = (double)profile->covered_ns / (double)(range_length(profile->range) + 1);
    if (profile->covered_ns > 0 && covered < 0.9)
        phrases_add(phrases, 3, false, "%.0f%% covered", covered * 100);
    double forgotten = profile_forgotten_share(profile);
    if (forgotten > 0)
        phrases_add(phrases, 1, true, "callers forgotten for %s (--history)",
                    label_percent(forgotten).text);
    if (detail_losses[profile->detail_loss])
        phrases_add(phrases, 4, true, "%s (--history)", detail_losses[profile->detail_loss]);
}
