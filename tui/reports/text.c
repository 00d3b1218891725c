/* The text report. Names are whole and come last on their line, so that grep and cut work. */
#include <math.h>
#include <string.h>

#include "core/base/shorten.h"
#include "core/base/text.h"
#include "core/base/tidy.h"
#include "core/hitches/explain.h"
#include "core/hitches/frame_summary.h"
#include "core/hitches/marker_groups.h"
#include "core/hitches/suspects.h"
#include "core/profile/wait_text.h"
#include "tui/reports/headline.h"
#include "tui/reports/report.h"

enum {
    WIDEST_COLUMN = 28,
    WORST_MARKERS = 5,
    LONGEST_TEMPLATE = 200, /* characters */
    LISTED_WAITS = 5,
    LISTED_WAIT_DIVISOR = 10, /* one for less than this part of the range is left out */
};

static void add_phrases(struct buffer *out, const char *lead, const struct phrases *phrases)
{
    if (phrases->count == 0)
        return;
    buffer_add_text(out, lead);
    for (size_t i = 0; i < phrases->count; i++) {
        buffer_add_text(out, "  ");
        text_add_printable(out, phrases->items[i].text);
    }
    buffer_add_text(out, "\n");
}

static void add_heading(struct buffer *out, const struct report *report)
{
    struct phrases subject = {0}, caveats = {0};
    headline_add_subject(&subject, report->run, report->time_selection, report->profile);
    headline_add_caveats(&caveats, report->run, report->time_selection, report->profile);
    add_phrases(out, "xctop", &subject);
    add_phrases(out, "note ", &caveats);
}

static void add_core_kind(struct phrases *phrases, char kind, const struct core_reading *cores)
{
    if (isnan(cores->load))
        return;
    const char prefix[] = {kind, ' ', '\0'};
    if (isnan(cores->mhz))
        phrases_add(phrases, 0, false, "%s%.0f%% busy", prefix, cores->load * 100);
    else
        phrases_add(phrases, 0, false, "%s%.0f%% busy at %.2f GHz%s%s", prefix, cores->load * 100,
                    cores->mhz / 1000, clock_kind_suffix(cores->clock_kind),
                    core_is_throttled(cores) ? " (throttled)" : "");
}

static void add_machine(struct buffer *out, const struct report *report)
{
    const struct readings *readings = report->run->readings;
    struct phrases phrases = {0};
    /* Kind 0 is all cores together, which serves where they have no kinds. */
    for (const char *kind = "EMPS"; *kind || phrases.count == 0; kind++) {
        struct core_reading cores = readings_cores(readings, *kind, report->range);
        add_core_kind(&phrases, *kind, &cores);
        if (!*kind)
            break;
    }
    struct system_reading system = readings_system(readings, report->range);
    double ipc = report_ipc(report);
    if (!isnan(ipc))
        phrases_add(&phrases, 0, false, "IPC %.1f", ipc);
    if (!isnan(system.watts))
        phrases_add(&phrases, 0, false, "%.1f W", system.watts);
    if (*label_gpu(&system.gpu).text)
        phrases_add(&phrases, 0, false, "%s", label_gpu(&system.gpu).text);
    if (thermal_name(system.thermal))
        phrases_add(&phrases, 0, false, "thermal %s", thermal_name(system.thermal));
    add_phrases(out, "cores", &phrases);
}

static void add_frame_counts(struct buffer *out, const struct report *report)
{
    struct frame_summary summary =
        frame_summary(report->run, range_overlap(report->range, run_extent(report->run)));
    const struct fact *facts = report->run->facts;
    if (!summary.is_bad && !facts[FACT_FRAME_SOURCE].text && !facts[FACT_RUN_LOOP].number)
        return;
    const char *parts[] = {summary.rate.text,     summary.count.text, summary.assumption.text,
                           summary.coverage.text, summary.worst.text, summary.hangs.text,
                           summary.advice.text};
    struct phrases phrases = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i])
            phrases_add(&phrases, 0, false, "%s", parts[i]);
    add_phrases(out, "frames", &phrases);
}

/* Keeps the longest in `worst`, longest first, and returns how many there are. */
static size_t pick_worst(const struct report *report, const struct event *worst[WORST_MARKERS])
{
    struct marker_list list = markers_near(report->run->markers, report->range);
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        const struct event *marker = &list.events[i];
        if (marker->marker.kind == MARKER_SIGNPOST || !marker_belongs(marker, report->range))
            continue;
        size_t place = count < WORST_MARKERS ? count++ : count;
        for (; place > 0 && worst[place - 1]->duration_ns < marker->duration_ns; place--)
            if (place < WORST_MARKERS)
                worst[place] = worst[place - 1];
        if (place < WORST_MARKERS)
            worst[place] = marker;
    }
    return count;
}

static void add_name(struct buffer *out, const char *name)
{
    struct buffer tidy = {0}, shorter = {0};
    tidy_name(&tidy, name);
    if (strchr(tidy.data, '<'))
        shorten_name(&shorter, tidy.data, LONGEST_TEMPLATE);
    text_add_printable(out, shorter.size ? shorter.data : tidy.data);
    buffer_release(&tidy);
    buffer_release(&shorter);
}

static void add_line(struct buffer *out, const char *lead, struct buffer *text)
{
    buffer_add_text(out, lead);
    struct buffer tidy = {0};
    tidy_name(&tidy, buffer_text(text));
    text_add_printable(out, tidy.data);
    buffer_add_text(out, "\n");
    buffer_release(&tidy);
    buffer_release(text);
}

static void add_worst_markers(struct buffer *out, const struct report *report)
{
    const struct event *worst[WORST_MARKERS];
    size_t count = pick_worst(report, worst);
    struct explainer *explainer = explainer_new(report->run);
    for (size_t i = 0; i < count; i++) {
        const struct marker_event *marker = &worst[i]->marker;
        double at = (double)(worst[i]->time_ns - run_extent(report->run).start_ns) / NS_PER_S;
        struct buffer line = {0};
        buffer_printf(&line, "%s of %s%s at %.2f s", marker_kind_name(marker->kind),
                      label_duration(marker_stall_ns(worst[i])).text,
                      marker->is_open ? " so far" : "", at);
        if (marker->process_name && run_has_many_programs(report->run, report->profile))
            buffer_printf(&line, " in %s", marker->process_name);
        struct explanation *explanation = explainer_judge(explainer, worst[i], 0);
        if (explanation_verdict_name(explanation) || explanation->top ||
            explanation->cause == CAUSE_UNALIGNED) {
            buffer_add_text(&line, ": ");
            explanation_add_verdict(explanation, &line);
        }
        explanation_free(explanation);
        add_line(out, "  ", &line);
    }
    explainer_free(explainer);
}

static void add_signposts(struct buffer *out, const struct report *report)
{
    struct marker_groups groups = marker_groups_of_signposts(report->run->markers, report->range);
    for (size_t i = 0; i < groups.count && i < WORST_MARKERS; i++) {
        const struct marker_group *group = &groups.items[i];
        struct buffer line = {0};
        buffer_printf(&line, "%s: %s time%s", group->name, label_count(group->count).text,
                      group->count == 1 ? "" : "s");
        if (group->worst_ns)
            buffer_printf(&line, ", mean %s, worst %s",
                          label_duration(group->total_ns / (int64_t)group->count).text,
                          label_duration(group->worst_ns).text);
        add_line(out, "signpost ", &line);
    }
    marker_groups_release(&groups);
}

static void add_deadlocks(struct buffer *out, const struct profile *profile)
{
    struct deadlocks deadlocks = deadlocks_find(profile);
    for (size_t i = 0; i < deadlocks.count; i++) {
        struct buffer text = {0};
        deadlock_add_text(&text, profile, &deadlocks.items[i]);
        add_line(out, "deadlock  ", &text);
    }
    deadlocks_release(&deadlocks);
}

static void add_waits(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    struct waits waits = waits_build(profile, WAITS_BY_FUNCTION);
    uint64_t least_ns =
        (uint64_t)time_later(profile->covered_ns / LISTED_WAIT_DIVISOR, 10 * NS_PER_MS);
    bool names_programs = waits.count && run_has_many_programs(report->run, profile);
    for (size_t i = 0; i < waits.count && i < LISTED_WAITS && waits.items[i].wait_ns >= least_ns;
         i++) {
        const struct wait_total *wait = &waits.items[i];
        struct buffer text = {0};
        buffer_printf(&text, "%8s  ", label_weight(wait->wait_ns, UNIT_NS).text);
        if (names_programs)
            buffer_printf(&text,
                          "%s: ", catalog_thread(profile->catalog, wait->thread)->process_name);
        wait_add_text(&text, profile, wait);
        if (wait->thread_count > 1)
            buffer_printf(&text, "; %u threads", wait->thread_count);
        add_line(out, i ? "     " : "waits", &text);
    }
    waits_release(&waits);
}

static void add_no_rows(struct buffer *out, const struct profile *profile)
{
    if (profile->stack_total_count)
        buffer_add_text(out, "No symbol matches --filter.\n");
    else if (profile->state_count && profile->filter.metric == METRIC_CPU)
        buffer_add_text(out, "Nothing ran on a CPU; --waiting shows where the threads are.\n");
    else
        buffer_add_text(out, "No samples.\n");
}

static int length_of(const char *text)
{
    int length = 0;
    for (; *text; length++)
        text_next(&text);
    return length;
}

/* A text that is longer than its column pushes the rest of its line along, and is not cut. */
static void add_cell(struct buffer *out, const char *text, int width)
{
    if (width == 0)
        return;
    text_add_printable(out, text);
    buffer_printf(out, "%*s  ", width > length_of(text) ? width - length_of(text) : 0, "");
}

static const char *image_cell(const struct table_row *row)
{
    return row->image_name ? row->image_name : "-";
}

static const char *process_cell(const struct table_row *row)
{
    return row->process_name ? row->process_name : "(several)";
}

static int column_width(const struct report *report, const char *title,
                        const char *(*cell)(const struct table_row *))
{
    int width = length_of(title);
    for (size_t i = 0; i < report->line_count; i++) {
        int length = length_of(cell(&report->lines[i].row));
        if (length > width && length <= WIDEST_COLUMN)
            width = length;
    }
    return width;
}

static void add_table(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    int image_width = column_width(report, "Image", image_cell);
    int process_width = run_has_many_programs(report->run, profile)
                            ? column_width(report, "Process", process_cell)
                            : 0;
    if (report->comparison)
        buffer_printf(out, "%11s  ",
                      report->comparison->basis == PER_RUN ? "Change/run" : "Change/s");
    buffer_add_text(out, "  Self   Total  ");
    add_cell(out, "Process", process_width);
    add_cell(out, "Image", image_width);
    buffer_add_text(out, "Symbol\n");

    for (size_t i = 0; i < report->line_count; i++) {
        const struct change *line = &report->lines[i];
        if (report->comparison)
            buffer_printf(out, "%11s%c ", label_change(line->amount, profile->unit).text,
                          line->is_noise ? '~' : ' ');
        buffer_printf(out, "%6s  %6s  ",
                      label_percent(profile_share(profile, line->row.self.weight)).text,
                      label_percent(profile_share(profile, line->row.total)).text);
        add_cell(out, process_cell(&line->row), process_width);
        add_cell(out, image_cell(&line->row), image_width);
        add_name(out, line->row.name);
        text_add_printable(out, symbol_tag(line->row.file, line->row.is_inlined).text);
        buffer_add_text(out, "\n");
    }
    if (report->comparison)
        buffer_add_text(out, "~ marks a change that is within sampling noise.\n");
}

void report_add_text(struct buffer *out, const struct report *report)
{
    add_heading(out, report);
    add_machine(out, report);
    add_frame_counts(out, report);
    add_worst_markers(out, report);
    add_signposts(out, report);
    add_deadlocks(out, report->profile);
    add_waits(out, report);
    if (report->line_count)
        add_table(out, report);
    else
        add_no_rows(out, report->profile);
    if (!report->time_selection->is_over)
        buffer_add_text(out, "\n");
}
