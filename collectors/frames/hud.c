#include "collectors/frames/hud.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TAG "metal-HUD: "

#define LINE_PERIOD_NS NS_PER_S

/* A line with an older stamp is from another time zone, or a replay. */
#define LONGEST_DELAY_NS (60 * NS_PER_S)

/* By how much rounded intervals may add up to more than the time between two lines. */
#define OVERLAP_NS (100 * NS_PER_MS)

enum {
    HEADER_FIELDS = 3,
};

static const double LONGEST_INTERVAL_MS = 3600e3;

struct timing {
    int64_t interval_ns;
    int64_t gpu_ns;
};

struct hud_line {
    double counter;
    struct timing *timings;
    size_t count, capacity;
};

void hud_init(struct hud *hud, double fps, int64_t start_ns)
{
    cadence_init(&hud->cadence, MARKED_BY_HUD, fps);
    hud->pid = PID_UNKNOWN;
    hud->counter = 0;
    hud->end_ns = start_ns;
}

/* Reads a number and the comma after it. NAN at the end, and at a field such as <private>. */
static double next_field(const char **text)
{
    char *end;
    double number = strtod(*text, &end);
    if (end == *text || !isfinite(number) || number < 0)
        return NAN;
    *text = end + (*end == ',');
    return number;
}

static struct hud_line parse_fields(const char *text)
{
    struct hud_line line = {.counter = next_field(&text)};
    for (int i = 1; i < HEADER_FIELDS; i++)
        next_field(&text);
    for (;;) {
        double interval_ms = next_field(&text);
        double gpu_ms = next_field(&text);
        if (!(interval_ms < LONGEST_INTERVAL_MS && gpu_ms < LONGEST_INTERVAL_MS))
            return line;
        line.timings = xreserve(line.timings, &line.capacity, line.count + 1, sizeof *line.timings);
        line.timings[line.count++] =
            (struct timing){llround(interval_ms * NS_PER_MS), llround(gpu_ms * NS_PER_MS)};
    }
}

/* macOS 26.5 prints each frame twice. The counter tells that from an app with even timings. */
static void drop_duplicates(struct hud_line *line, double frames_counted)
{
    if (line->count % 2 != 0 || (double)line->count == frames_counted)
        return;
    for (size_t i = 0; i < line->count; i += 2)
        if (memcmp(&line->timings[i], &line->timings[i + 1], sizeof *line->timings) != 0)
            return;
    line->count /= 2;
    for (size_t i = 0; i < line->count; i++)
        line->timings[i] = line->timings[2 * i];
}

static int32_t pid_before(const char *line, const char *tag)
{
    while (tag > line && *tag != '[')
        tag--;
    long pid = *tag == '[' ? strtol(tag + 1, NULL, 10) : 0;
    return pid > 0 && pid <= INT32_MAX ? (int32_t)pid : PID_UNKNOWN;
}

/* How long ago the line was written, going by its stamp in local time; -1 if that does not tell. */
static int64_t delay_of(const char *line, int64_t wall_ns)
{
    struct tm local = {0};
    const char *fraction = strptime(line, "%Y-%m-%d %H:%M:%S", &local);
    if (!fraction || *fraction != '.')
        return -1;
    local.tm_isdst = -1;
    double delay_ns =
        (double)wall_ns - ((double)mktime(&local) + strtod(fraction, NULL)) * (double)NS_PER_S;
    return fabs(delay_ns) < (double)LONGEST_DELAY_NS ? llround(fmax(delay_ns, 0)) : -1;
}

/* A line is written as its last frame is shown, so the frames are laid out backwards from it. */
static int64_t start_of(const struct hud *hud, const char *text, const struct hud_line *line,
                        struct arrival arrival)
{
    int64_t start_ns = arrival.now_ns;
    for (size_t i = 0; i < line->count && start_ns > 0; i++)
        start_ns -= line->timings[i].interval_ns;
    int64_t delay_ns = delay_of(text, arrival.wall_ns);
    if (delay_ns >= 0)
        return time_clamp(start_ns - delay_ns);
    return start_ns < hud->end_ns - OVERLAP_NS ? hud->end_ns : time_clamp(start_ns);
}

static void add_frames(struct hud *hud, const struct hud_line *line, int64_t start_ns,
                       struct batch *batch)
{
    for (size_t i = 0; i < line->count; i++) {
        struct range interval = {start_ns, time_clamp(start_ns + line->timings[i].interval_ns)};
        if (range_length(interval) > 0)
            cadence_add(&hud->cadence,
                        (struct shown_frame){interval, line->timings[i].gpu_ns, hud->pid}, batch);
        start_ns = interval.end_ns;
    }
    hud->end_ns = start_ns;
    cadence_flush(&hud->cadence, batch);
}

bool hud_add_line(struct hud *hud, const char *line, struct arrival arrival, struct batch *batch)
{
    const char *tag = strstr(line, TAG);
    if (!tag)
        return false;
    struct hud_line fields = parse_fields(tag + strlen(TAG));
    int32_t pid = pid_before(line, tag);
    double frames_counted = fields.counter - (pid == hud->pid ? hud->counter : 0);
    bool is_repeat = frames_counted == 0;
    if (fields.count > 0 && !is_repeat) {
        hud->pid = pid;
        hud->counter = fields.counter;
        drop_duplicates(&fields, frames_counted);
        add_frames(hud, &fields, start_of(hud, line, &fields, arrival), batch);
    }
    free(fields.timings);
    return !isnan(fields.counter);
}

void hud_note_time(struct hud *hud, int64_t now_ns, struct batch *batch)
{
    if (now_ns - hud->end_ns > LINE_PERIOD_NS + 2 * HANG_NS)
        cadence_note_gap(&hud->cadence, (struct range){hud->end_ns, now_ns}, batch);
}
