#include "tui/reports/report.h"

#include <stdlib.h>

#include "core/base/tidy.h"

/* Takes the profile over. */
static struct profile *filtered(struct profile *profile, const struct filter *filter)
{
    struct profile *result = profile_filter(profile, filter);
    profile_free(profile);
    return result;
}

struct report report_make(const struct options *options, const struct run *run,
                          const struct time_selection *time_selection, const struct run *baseline)
{
    struct profile *profile = time_selection_profile(time_selection, run);
    struct profile *before = baseline ? run_totals(baseline) : NULL;
    struct filter filter =
        before ? filter_for_comparing(options->filter, profile, before) : options->filter;
    profile = filtered(profile, &filter);
    return (struct report){
        .options = options,
        .run = run,
        .time_selection = time_selection,
        .profile = profile,
        .range = time_selection_is_whole_run(time_selection) ? RANGE_ALL : profile->range,
        .baseline = baseline,
        .before = before ? filtered(before, &filter) : NULL,
    };
}

void report_release(struct report *report)
{
    profile_free(report->profile);
    profile_free(report->before);
}

struct buffer report_format(const struct options *options, const struct run *run,
                            const struct time_selection *time_selection, const struct run *baseline)
{
    struct report report = report_make(options, run, time_selection, baseline);
    struct buffer text = {0};
    (options->json ? report_add_json : report_add_text)(&text, &report);
    report_release(&report);
    return text;
}

struct compare_side report_now(const struct report *report)
{
    return (struct compare_side){report->profile, report->run,
                                 time_selection_is_whole_run(report->time_selection)};
}

struct compare_side report_before(const struct report *report)
{
    return (struct compare_side){report->before, report->baseline, true};
}

/* As the screen does: the label is what a row shows. */
static void search_labels(struct table *table, const struct report *report)
{
    size_t kept = 0;
    for (const struct table_row *row = table->rows; row < table->rows + table->count; row++) {
        int64_t pid = catalog_thread(report->profile->catalog, row->id)->pid;
        if (search_finds(report->options->search,
                         processes_label(&report->run->processes, pid, row->name), row->name))
            table->rows[kept++] = *row;
    }
    table->count = kept;
}

static struct comparison plain_rows(const struct report *report, enum table_group group)
{
    struct table table = table_build(report->profile, group);
    if (group == GROUP_PROCESS)
        search_labels(&table, report);
    else
        table_search(&table, report->options->search);
    table_sort(&table, report->options->order);
    struct comparison rows = {.changes = xcalloc(table.count, sizeof *rows.changes),
                              .count = table.count};
    for (size_t i = 0; i < table.count; i++)
        rows.changes[i].row = table.rows[i];
    table_release(&table);
    return rows;
}

static struct comparison compared_rows(const struct report *report, enum table_group group)
{
    struct comparison rows = comparison_build(report_now(report), report_before(report), group);
    comparison_search(&rows, report->options->search);
    if (options_gave(report->options, "sort"))
        comparison_sort(&rows, report->options->order);
    return rows;
}

struct comparison report_rows(const struct report *report, enum table_group group)
{
    struct comparison rows = (report->baseline ? compared_rows : plain_rows)(report, group);
    if (report->options->rows && rows.count > report->options->rows)
        rows.count = report->options->rows;
    return rows;
}

struct growth report_growth(const struct report *report, size_t limit)
{
    struct growth_limit parsed;
    growth_limit_parse(report->options->growth_limits.items[limit], &parsed);
    return growth_check(parsed, report_now(report), report_before(report));
}

double report_ipc(const struct report *report)
{
    if (report->profile->tally.cycles)
        return tally_ipc(&report->profile->tally);
    struct system_reading system = readings_system(report->run->readings, report->range);
    return tally_ipc(&(struct tally){.instructions = system.instructions, .cycles = system.cycles});
}
