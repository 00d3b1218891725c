#include "collectors/xctrace/rows.h"

#include <string.h>

#include "core/base/text.h"

enum {
    SAMPLE_KIND_STACKSHOT = 3, /* a picture of every thread, taken as a recording starts and ends */
};

/* The time-sample table has no weights. This is the interval of every template's timer. */
#define DEFAULT_WEIGHT_NS NS_PER_MS

/* Coverage is said in steps, so that a long file has some before its end is read. */
#define COVER_STEP_NS NS_PER_S

static const struct schema {
    const char *name;
    enum table_kind kind;
} schemas[] = {
    {"time-profile", TABLE_SAMPLES},
    {"cpu-profile", TABLE_SAMPLES},
    {"counters-profile", TABLE_SAMPLES},
    {"time-sample", TABLE_SAMPLES},
    {"hitches", TABLE_HITCHES},
    {"hitches-summary", TABLE_HITCH_SUMMARY},
    {"potential-hangs", TABLE_HANGS},
    {"os-signpost", TABLE_SIGNPOSTS},
    {"os-signpost-interval", TABLE_SIGNPOSTS},
    {"OSSignpostIntervals", TABLE_SIGNPOSTS},
    {"region-of-interest", TABLE_SIGNPOSTS},
    {"device-thermal-state-intervals", TABLE_THERMAL},
};

const struct cell *row_find(const struct xml_row *row, enum cell_type type)
{
    for (size_t i = 0; i < row->count; i++)
        if (row->cells[i].type == type)
            return &row->cells[i];
    return NULL;
}

uint64_t row_number(const struct xml_row *row, enum cell_type type)
{
    const struct cell *cell = row_find(row, type);
    return cell ? cell->number : 0;
}

const char *row_text(const struct xml_row *row, enum cell_type type)
{
    const struct cell *cell = row_find(row, type);
    return cell && cell->text ? cell->text : "";
}

int64_t row_duration(const struct xml_row *row, enum cell_type type)
{
    uint64_t number = row_number(row, type);
    if (number > INT64_MAX) /* it was negative */
        return 0;
    return number < TIME_LIMIT_NS ? (int64_t)number : TIME_LIMIT_NS;
}

int64_t row_time(const struct rows *rows, const struct xml_row *row, enum cell_type type)
{
    int64_t time_ns = rows->options.anchor_ns + row_duration(row, type);
    return time_ns < TIME_LIMIT_NS ? time_ns : TIME_LIMIT_NS;
}

const struct thread *row_thread(const struct xml_row *row)
{
    static const struct thread nobody = {.pid = PID_UNKNOWN};
    const struct cell *cell = row_find(row, CELL_THREAD);
    if (!cell)
        cell = row_find(row, CELL_PROCESS);
    return cell ? &cell->thread->thread : &nobody;
}

struct rows rows_make(const struct xml_parser_options *options)
{
    return (struct rows){.options = *options, .summary.has_hitches = options->has_hitches};
}

void rows_begin_table(struct rows *rows)
{
    rows->table = TABLE_UNNAMED;
    rows->summary.tables++;
}

void rows_name_table(struct rows *rows, const char *schema)
{
    if (!schema)
        return;
    rows->table = TABLE_OTHER;
    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        if (strcmp(schema, schemas[i].name) == 0)
            rows->table = schemas[i].kind;
    rows->summary.has_hitches |= rows->table == TABLE_HITCHES || rows->table == TABLE_HITCH_SUMMARY;
    if (!rows->summary.first_schema) {
        rows->summary.first_schema = schema;
        rows->summary.is_known_schema = rows->table != TABLE_OTHER;
    }
}

static bool column_is(const struct xml_row *row, size_t column, enum cell_type type)
{
    return column < row->count && row->cells[column].type == type;
}

static const struct cell *weight_of(const struct xml_row *row, enum unit *unit)
{
    for (size_t i = 0; i < row->count; i++) {
        enum cell_type type = row->cells[i].type;
        if (type == CELL_WEIGHT || type == CELL_CYCLE_WEIGHT || type == CELL_EVENT_WEIGHT) {
            *unit = type == CELL_WEIGHT         ? UNIT_NS
                    : type == CELL_CYCLE_WEIGHT ? UNIT_CYCLES
                                                : UNIT_EVENTS;
            return &row->cells[i];
        }
    }
    return NULL;
}

static enum table_kind kind_of_row(const struct xml_row *row)
{
    enum unit unit;
    if (column_is(row, 0, CELL_SAMPLE_TIME))
        return weight_of(row, &unit) || row_find(row, CELL_SAMPLE_KIND) ? TABLE_SAMPLES
                                                                        : TABLE_OTHER;
    if (row_find(row, CELL_SIGNPOST_NAME))
        return TABLE_SIGNPOSTS;
    if (!column_is(row, 0, CELL_START_TIME) || !column_is(row, 1, CELL_DURATION))
        return TABLE_OTHER;
    if (column_is(row, 2, CELL_HANG_TYPE))
        return TABLE_HANGS;
    if (column_is(row, 3, CELL_THERMAL_STATE))
        return TABLE_THERMAL;
    if (column_is(row, 3, CELL_BOOLEAN) && column_is(row, 4, CELL_UINT32) &&
        column_is(row, 5, CELL_STRING))
        return TABLE_HITCHES;
    if (column_is(row, 2, CELL_UINT32) && column_is(row, 3, CELL_EVENT_TIME) &&
        column_is(row, 4, CELL_EVENT_TIME))
        return TABLE_HITCH_SUMMARY;
    return TABLE_OTHER;
}

static bool is_sample(const struct rows *rows, const struct xml_row *row)
{
    const struct thread *thread = row_thread(row);
    const struct cell *state = row_find(row, CELL_THREAD_STATE);
    if (row_number(row, CELL_SAMPLE_KIND) == SAMPLE_KIND_STACKSHOT)
        return false;
    if (thread->pid == 0 && thread->name && text_starts_with(thread->name, "idle"))
        return false;
    return !state || rows->options.keep_waiting || strcmp(state->text, "Running") == 0;
}

static void cover_until(struct rows *rows, int64_t end_ns, struct batch *batch)
{
    if (end_ns <= rows->covered_ns)
        return;
    batch_add(batch, EVENT_COVERED, rows->covered_ns, end_ns - rows->covered_ns);
    batch->complete_ns = rows->covered_ns = end_ns;
}

static void begin_samples(struct rows *rows, const struct xml_row *row, struct batch *batch)
{
    int64_t first_ns = row_time(rows, row, CELL_SAMPLE_TIME);
    int64_t warm_ns = rows->options.anchor_ns + XCTRACE_WARM_UP_NS;
    rows->sample_table = rows->summary.tables;
    rows->covered_ns = first_ns < warm_ns ? first_ns : warm_ns;
    rows->unit = UNIT_NS;
    const struct cell *weight = weight_of(row, &rows->unit);
    uint64_t interval_ns = weight ? weight->number : DEFAULT_WEIGHT_NS;
    batch_add_fact(batch, FACT_UNIT, NULL, rows->unit);
    if (rows->unit == UNIT_NS && interval_ns > 0 && interval_ns <= NS_PER_S)
        batch_add_fact(batch, FACT_RATE, NULL, NS_PER_S / (int64_t)interval_ns);
}

static uint32_t place_thread(struct rows *rows, const struct xml_row *row, struct batch *batch)
{
    const struct cell *cell = row_find(row, CELL_THREAD);
    if (!cell)
        return batch_add_thread(batch, row_thread(row));
    struct placement *placement = &cell->thread->placement;
    if (placement->batch != rows->stacks.batch)
        *placement =
            (struct placement){rows->stacks.batch, batch_add_thread(batch, row_thread(row))};
    return placement->index;
}

/* A time-sample row has the kernel's stack, and then the user's. */
static int place_frames(struct rows *rows, const struct xml_row *row, struct batch *batch,
                        struct sample_event *sample, struct error *error)
{
    struct export_stack *parts[2] = {NULL, NULL};
    size_t count = 0;
    for (size_t i = 0; i < row->count && count < COUNT_OF(parts); i++)
        if (row->cells[i].type == CELL_STACK)
            parts[count++] = row->cells[i].stack;
    if (count == 2 && parts[0]->depth + parts[1]->depth > STACK_DEPTH_LIMIT)
        return error_set(error, "a stack is more than %d frames deep", STACK_DEPTH_LIMIT);
    stacks_place(&rows->stacks, parts[0], parts[1], batch, sample);
    return 0;
}

static int add_sample(struct rows *rows, const struct xml_row *row, struct batch *batch,
                      struct error *error)
{
    enum unit unit = rows->unit;
    const struct cell *weight = weight_of(row, &unit);
    const struct cell *core = row_find(row, CELL_CORE);
    struct sample_event sample = {.tick = {.count = 1, .cpu = CPU_UNKNOWN}};
    sample.tick.weight = weight ? weight->number : unit == UNIT_NS ? DEFAULT_WEIGHT_NS : 0;
    if (sample.tick.weight > SAMPLE_WEIGHT_LIMIT)
        return error_set(error, "a sample's weight is negative, or 2^48 or more");
    if (core && core->number < CPU_LIMIT) {
        sample.tick.cpu = (int16_t)core->number;
        sample.tick.core_kind = core->core_kind;
    }
    sample.thread = place_thread(rows, row, batch);
    if (place_frames(rows, row, batch, &sample, error) < 0)
        return -1;

    int64_t time_ns = row_time(rows, row, CELL_SAMPLE_TIME);
    if (time_ns - rows->covered_ns >= COVER_STEP_NS)
        cover_until(rows, time_ns, batch);
    batch_add(batch, EVENT_SAMPLE, time_ns, 0)->sample = sample;
    if (time_ns + DEFAULT_WEIGHT_NS > rows->sampled_ns)
        rows->sampled_ns = time_ns + DEFAULT_WEIGHT_NS;
    rows->summary.samples++;
    return 0;
}

static int add_sample_row(struct rows *rows, const struct xml_row *row, struct batch *batch,
                          struct error *error)
{
    if (!is_sample(rows, row))
        return 0;
    if (!rows->sample_table)
        begin_samples(rows, row, batch);
    if (rows->sample_table == rows->summary.tables)
        return add_sample(rows, row, batch, error);
    /* Two tables of one run describe the same time twice, and two runs have no common clock. */
    if (!rows->has_second_sample_table)
        batch_add_notice(batch, "%s has several tables of samples; only the first is shown",
                         rows->options.name);
    rows->has_second_sample_table = true;
    return 0;
}

int rows_add(struct rows *rows, const struct xml_row *row, struct batch *batch, struct error *error)
{
    enum table_kind table = rows->table == TABLE_UNNAMED ? kind_of_row(row) : rows->table;
    int pid = row_thread(row)->pid;
    rows->summary.rows++;
    if (rows->options.only_pid && pid != PID_UNKNOWN && pid != rows->options.only_pid)
        return 0;
    if (table == TABLE_SAMPLES)
        return add_sample_row(rows, row, batch, error);
    rows_add_marker(rows, row, table, batch);
    return 0;
}

void rows_finish(struct rows *rows, struct batch *batch)
{
    const struct xml_parser_options *options = &rows->options;
    struct xml_parser_summary *summary = &rows->summary;
    int64_t sampled_ns = options->anchor_ns + options->length_ns;
    if (rows->sampled_ns > sampled_ns)
        sampled_ns = rows->sampled_ns;
    if (sampled_ns > summary->end_ns)
        summary->end_ns = sampled_ns;
    if (!rows->sample_table)
        rows->covered_ns = options->anchor_ns + XCTRACE_WARM_UP_NS;
    cover_until(rows, sampled_ns, batch);

    if (summary->has_hitches) {
        batch_add_fact(batch, FACT_FRAME_SOURCE, "hitches", 0);
        batch_add(batch, EVENT_FRAMES, options->anchor_ns, summary->end_ns - options->anchor_ns)
            ->frames.presented = -1;
    }
}

void rows_release(struct rows *rows)
{
    stacks_release(&rows->stacks);
    map_release(&rows->marked);
    map_release(&rows->open_signposts);
    arena_release(&rows->arena);
}
