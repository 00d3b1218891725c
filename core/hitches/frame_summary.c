#include "core/hitches/frame_summary.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/label.h"

/* A feed starts a moment after the run, and is read a moment late, which is not worth a word. */
#define NOTEWORTHY_GAP_NS (2 * NS_PER_S)

PRINTF_LIKE(1, 2) static struct summary_phrase phrase(const char *format, ...)
{
    struct summary_phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static struct summary_phrase counted(uint64_t count, const char *noun)
{
    return phrase("%s %s%s", label_count(count).text, noun, count == 1 ? "" : "s");
}

static bool source_is(const struct run *run, const char *name)
{
    const char *source = run->facts[FACT_FRAME_SOURCE].text;
    return source && strcmp(source, name) == 0;
}

struct frame_summary frame_summary(const struct run *run, struct range range)
{
    struct frame_stats stats = markers_stats(run->markers, range);
    const char *source = run->facts[FACT_FRAME_SOURCE].text;
    uint64_t commits = stats.count[MARKER_COMMIT];
    bool only_commits = !stats.dropped && (commits || source_is(run, "commits"));
    struct frame_summary summary = {.is_bad = stats.dropped || commits || stats.count[MARKER_HANG]};

    if (only_commits && (commits || stats.watched_ns))
        summary.count = counted(commits, "slow commit");
    else if (stats.dropped || stats.watched_ns)
        summary.count = phrase("%s dropped", label_count(stats.dropped).text);
    else
        summary.count = phrase(source ? "no frames seen" : "no frame source");
    if ((stats.dropped || commits) && !run->facts[FACT_FRAME_PERIOD].known)
        summary.assumption = phrase("assuming 60 Hz");
    if (only_commits)
        summary.advice = phrase("try --hitches");

    int64_t unwatched_ns = range_length(range) - stats.watched_ns;
    double covered = (double)stats.watched_ns / (double)(range_length(range) + 1);
    if (stats.watched_ns && unwatched_ns > NOTEWORTHY_GAP_NS && covered < 0.95)
        summary.coverage = phrase("%.0f%% covered", covered * 100);
    if (stats.count[MARKER_HANG])
        summary.hangs = counted(stats.count[MARKER_HANG], "hang");
    else if (run->facts[FACT_RUN_LOOP].known)
        summary.hangs = phrase(run->facts[FACT_RUN_LOOP].number ? "no hangs" : "no run loop seen");
    if (stats.worst_ns)
        summary.worst = phrase("worst %s", label_duration(stats.worst_ns).text);
    if (!isnan(stats.fps))
        summary.rate = phrase("%.1f fps", stats.fps);

    /* A table of hitches alone does not say how long they were looked for. */
    int64_t watched_ns = stats.watched_ns ? stats.watched_ns : range_length(range);
    if (!only_commits && (stats.dropped || stats.watched_ns) && watched_ns > 0)
        summary.hitch_time =
            phrase("hitch time %.1f ms/s", (double)stats.late_ns * 1000 / (double)watched_ns);
    return summary;
}

bool frames_are_counted(const struct run *run, const struct frame_stats *stats)
{
    return stats->dropped || (stats->watched_ns && !source_is(run, "commits"));
}

struct frame_percentiles frame_percentiles(const struct run *run, struct range range)
{
    struct frame_percentiles times =
        frame_times_percentiles(markers_frame_times(run->markers), range);
    bool is_partial = (double)times.count + 2 < markers_stats(run->markers, range).presented * 0.9;
    return is_partial ? (struct frame_percentiles){0} : times;
}
