/* The rows that are not samples: hitches, hangs, signposts and the thermal state. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "collectors/xctrace/rows.h"
#include "core/base/hash.h"
#include "core/base/text.h"

#define DEFAULT_FRAME_PERIOD_NS (NS_PER_S / 60)

enum {
    SUMMARY_REFRESH_COLUMN = 13,
    /* A frame is committed in one period and rendered in the next, before it is due. */
    PIPELINE_PERIODS = 2,
    LABEL_SIZE = 256,
};

static struct event *add_event(struct rows *rows, enum event_kind kind, struct range range,
                               struct batch *batch)
{
    rows->summary.other_events++;
    if (range.end_ns > rows->summary.end_ns)
        rows->summary.end_ns = range.end_ns;
    return batch_add(batch, kind, range.start_ns, range_length(range));
}

static struct range interval_of(const struct rows *rows, const struct xml_row *row)
{
    int64_t start_ns = row_time(rows, row, CELL_START_TIME);
    return (struct range){start_ns, start_ns + row_duration(row, CELL_DURATION)};
}

static struct marker_event marker_of(const struct xml_row *row, enum marker_kind kind,
                                     const char *label, struct batch *batch)
{
    const struct thread *thread = row_thread(row);
    size_t length = strnlen(label, LABEL_SIZE);
    return (struct marker_event){
        .kind = kind,
        .pid = thread->pid,
        .tid = thread->tid,
        .label = length ? arena_text(&batch->arena, label, length) : NULL,
        .is_in_trace = true,
    };
}

static bool is_first_mark(struct rows *rows, uint64_t key)
{
    bool is_first = !map_get(&rows->marked, key);
    map_put(&rows->marked, key, 1);
    return is_first;
}

static int64_t frame_period(struct rows *rows, const struct xml_row *row, enum table_kind table,
                            struct batch *batch)
{
    const struct cell *stated = &row->cells[SUMMARY_REFRESH_COLUMN];
    if (table == TABLE_HITCH_SUMMARY && row->count > SUMMARY_REFRESH_COLUMN &&
        stated->type == CELL_UINT32 && stated->number >= NS_PER_MS && stated->number <= NS_PER_S) {
        if ((int64_t)stated->number != rows->options.frame_period_ns)
            batch_add_fact(batch, FACT_FRAME_PERIOD, NULL, (int64_t)stated->number);
        rows->options.frame_period_ns = (int64_t)stated->number;
    }
    return rows->options.frame_period_ns ? rows->options.frame_period_ns : DEFAULT_FRAME_PERIOD_NS;
}

/* A late frame has a row for each process that drew in it, and may be in both kinds of table. */
static bool is_new_hitch(struct rows *rows, const struct xml_row *row, enum table_kind table)
{
    const struct cell *swap = row_find(row, CELL_UINT32);
    if (!rows->hitch_table)
        rows->hitch_table = table;
    if (table != rows->hitch_table)
        return false;
    return !swap ||
           is_first_mark(rows, hash_pair(hash_text(row_text(row, CELL_DISPLAY)), swap->number));
}

static void add_hitch(struct rows *rows, const struct xml_row *row, enum table_kind table,
                      struct batch *batch)
{
    rows->summary.has_hitches = true;
    if (!row->count || !is_new_hitch(rows, row, table))
        return;
    struct range late = interval_of(rows, row);
    int64_t period_ns = frame_period(rows, row, table, batch);
    int64_t frames = (range_length(late) + period_ns / 2) / period_ns;
    const struct cell *cause = &row->cells[row->count - 1];

    struct marker_event hitch =
        marker_of(row, MARKER_HITCH, cause->type == CELL_STRING ? cause->text : "", batch);
    hitch.frames = frames < 1 ? 1 : frames > UINT32_MAX ? UINT32_MAX : (uint32_t)frames;
    hitch.lead_ns = PIPELINE_PERIODS * period_ns;
    if (row_find(row, CELL_EVENT_TIME))
        hitch.lead_ns =
            range_length((struct range){row_time(rows, row, CELL_EVENT_TIME), late.start_ns});
    add_event(rows, EVENT_MARKER, late, batch)->marker = hitch;
}

static void add_hang(struct rows *rows, const struct xml_row *row, struct batch *batch)
{
    add_event(rows, EVENT_MARKER, interval_of(rows, row), batch)->marker =
        marker_of(row, MARKER_HANG, row_text(row, CELL_HANG_TYPE), batch);
}

/* Several tables can hold the same signpost. */
static void mark_signpost(struct rows *rows, const struct xml_row *row, struct open_signpost begin,
                          int64_t end_ns, struct batch *batch)
{
    const char *name = row_text(row, CELL_SIGNPOST_NAME);
    uint64_t when = hash_pair((uint64_t)begin.time_ns, (uint64_t)end_ns);
    if (!is_first_mark(rows,
                       hash_pair(hash_pair(when, (uint64_t)row_thread(row)->pid), (uintptr_t)name)))
        return;
    const char *message = *begin.message ? begin.message : row_text(row, CELL_MESSAGE);
    char label[LABEL_SIZE];
    snprintf(label, sizeof label, "%.100s%s%.150s", name, *message ? ": " : "", message);
    struct marker_event marker = marker_of(row, MARKER_SIGNPOST, label, batch);
    marker.tid = begin.tid;
    add_event(rows, EVENT_MARKER, (struct range){begin.time_ns, end_ns}, batch)->marker = marker;
}

/* Equal text is one pointer, since the cells pool it. */
static uint64_t interval_key(const struct xml_row *row)
{
    uint64_t place = hash_pair((uintptr_t)row_text(row, CELL_SIGNPOST_NAME),
                               (uintptr_t)row_text(row, CELL_SUBSYSTEM));
    return hash_pair(hash_pair(place, row_number(row, CELL_SIGNPOST_ID)),
                     (uint64_t)row_thread(row)->pid);
}

static void add_signpost(struct rows *rows, const struct xml_row *row, struct batch *batch)
{
    /* The instruments themselves run on thousands of the system's signposts. */
    if (text_starts_with(row_text(row, CELL_SUBSYSTEM), "com.apple.") &&
        strcmp(row_text(row, CELL_CATEGORY), "PointsOfInterest") != 0)
        return;
    const char *type = row_text(row, CELL_EVENT_TYPE);
    struct open_signpost here = {row_time(rows, row, CELL_EVENT_TIME), row_thread(row)->tid,
                                 row_text(row, CELL_MESSAGE)};
    if (row_find(row, CELL_START_TIME)) {
        struct range interval = interval_of(rows, row);
        here.time_ns = interval.start_ns;
        mark_signpost(rows, row, here, interval.end_ns, batch);
    } else if (strcmp(type, "Event") == 0) {
        mark_signpost(rows, row, here, here.time_ns, batch);
    } else if (strcmp(type, "Begin") == 0) {
        map_put_pointer(&rows->open_signposts, interval_key(row),
                        arena_copy(&rows->arena, &here, sizeof here));
    } else if (strcmp(type, "End") == 0) {
        struct open_signpost *begin = map_get_pointer(&rows->open_signposts, interval_key(row));
        map_put(&rows->open_signposts, interval_key(row), 0);
        if (begin && begin->time_ns <= here.time_ns)
            mark_signpost(rows, row, *begin, here.time_ns, batch);
    }
}

static void add_thermal(struct rows *rows, const struct xml_row *row, struct batch *batch)
{
    static const char *const states[] = {
        [THERMAL_NOMINAL] = "Nominal",
        [THERMAL_MODERATE] = "Fair",
        [THERMAL_HEAVY] = "Serious",
        [THERMAL_TRAPPING] = "Critical",
    };
    for (size_t state = THERMAL_NOMINAL; state < COUNT_OF(states); state++)
        if (strcmp(row_text(row, CELL_THERMAL_STATE), states[state]) == 0)
            add_event(rows, EVENT_SYSTEM, interval_of(rows, row), batch)->system =
                (struct system_reading){
                    .thermal = (uint8_t)state, .watts = NAN, .swapped_bytes_per_s = NAN};
}

void rows_add_marker(struct rows *rows, const struct xml_row *row, enum table_kind table,
                     struct batch *batch)
{
    if (table == TABLE_HITCHES || table == TABLE_HITCH_SUMMARY)
        add_hitch(rows, row, table, batch);
    else if (table == TABLE_HANGS)
        add_hang(rows, row, batch);
    else if (table == TABLE_SIGNPOSTS)
        add_signpost(rows, row, batch);
    else if (table == TABLE_THERMAL)
        add_thermal(rows, row, batch);
}
