#include "tui/reports/report.h"

#include <stdlib.h>

/* Takes the profile over. */
static struct profile *filtered(struct profile *profile, const struct filter *filter)
{
    struct profile *result = profile_filter(profile, filter);
    profile_free(profile);
    return result;
}

static void add_report(struct buffer *out, struct report report, const struct options *options)
{
    report.row_limit = options->rows;
    if (options->rows && report.line_count > options->rows)
        report.line_count = options->rows;
    if (options->json)
        report_add_json(out, &report);
    else
        report_add_text(out, &report);
}

static void add_plain(struct buffer *out, struct report report, const struct options *options)
{
    struct table table = table_build(report.profile, GROUP_SYMBOL);
    table_search(&table, options->search);
    table_sort(&table, options->order);
    struct change *lines = xcalloc(table.count, sizeof *lines);
    for (size_t i = 0; i < table.count; i++)
        lines[i].row = table.rows[i];
    report.lines = lines;
    report.line_count = table.count;
    add_report(out, report, options);
    free(lines);
    table_release(&table);
}

static void add_compared(struct buffer *out, struct report report, const struct options *options,
                         const struct run *baseline, const struct profile *before)
{
    struct comparison comparison =
        comparison_build((struct compare_side){report.profile, report.run,
                                               time_selection_is_whole_run(report.time_selection)},
                         (struct compare_side){before, baseline, true}, GROUP_SYMBOL);
    comparison_search(&comparison, options->search);
    if (options_gave(options, "sort"))
        comparison_sort(&comparison, options->order);
    report.lines = comparison.changes;
    report.line_count = comparison.count;
    report.comparison = &comparison;
    add_report(out, report, options);
    comparison_release(&comparison);
}

struct buffer report_format(const struct options *options, const struct run *run,
                            const struct time_selection *time_selection, const struct run *baseline)
{
    struct profile *profile = time_selection_profile(time_selection, run);
    struct profile *before = baseline ? run_totals(baseline) : NULL;
    struct filter filter =
        before ? filter_for_comparing(options->filter, profile, before) : options->filter;
    profile = filtered(profile, &filter);
    before = before ? filtered(before, &filter) : NULL;
    struct report report = {.run = run,
                            .time_selection = time_selection,
                            .profile = profile,
                            .range = time_selection_is_whole_run(time_selection) ? RANGE_ALL
                                                                                 : profile->range};
    struct buffer text = {0};
    if (baseline)
        add_compared(&text, report, options, baseline, before);
    else
        add_plain(&text, report, options);
    profile_free(profile);
    profile_free(before);
    return text;
}

double report_ipc(const struct report *report)
{
    if (report->profile->tally.cycles)
        return tally_ipc(&report->profile->tally);
    struct system_reading system = readings_system(report->run->readings, report->range);
    return tally_ipc(&(struct tally){.instructions = system.instructions, .cycles = system.cycles});
}
