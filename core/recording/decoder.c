#include "core/recording/decoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/map.h"
#include "core/recording/recording.h"

enum {
    STACK_TEXT_LIMIT = 32 << 20 /* the names of one sample's frames together */
};

struct defined_stack {
    uint32_t frame;
    uint32_t caller;
    uint32_t depth;
};

/* The definitions of one kind. An id is an index plus one. */
struct table {
    void *items;
    size_t count, capacity;
    struct map in_batch; /* id to its index in the batch plus one, or to a stack's frames there */
};

struct playback {
    struct arena text;
    struct table texts, images, frames, stacks, threads;
    size_t definitions;
    int64_t sample_ns;
    bool has_events;
    bool has_outside_frames; /* a frame source other than xctrace has spoken */
    struct range extent;
    struct batch *batch;

    struct wire payload; /* what is left of the record that is being read */
    const char *fault;
};

struct playback *playback_new(void)
{
    return xcalloc(1, sizeof(struct playback));
}

static void release_table(struct table *table)
{
    free(table->items);
    map_release(&table->in_batch);
    *table = (struct table){0};
}

static void forget_definitions(struct playback *playback)
{
    arena_release(&playback->text);
    release_table(&playback->texts);
    release_table(&playback->images);
    release_table(&playback->frames);
    release_table(&playback->stacks);
    release_table(&playback->threads);
    playback->definitions = 0;
}

void playback_free(struct playback *playback)
{
    forget_definitions(playback);
    free(playback);
}

void playback_use_batch(struct playback *playback, struct batch *batch)
{
    playback->batch = batch;
    map_clear(&playback->images.in_batch);
    map_clear(&playback->frames.in_batch);
    map_clear(&playback->stacks.in_batch);
    map_clear(&playback->threads.in_batch);
}

bool playback_extent(const struct playback *playback, struct range *extent)
{
    *extent = playback->extent;
    return playback->has_events;
}

/* Each of these reads the next field. A bad one sets the fault and reads as 0. */

static uint64_t take_number(struct playback *playback, uint64_t limit)
{
    uint64_t number = 0;
    if (playback->payload.next == playback->payload.end)
        return 0;
    if (wire_take(&playback->payload, &number) && number <= limit)
        return number;
    playback->fault = "a number is out of range";
    return 0;
}

static int64_t take_signed(struct playback *playback, int64_t limit)
{
    return wire_to_signed(take_number(playback, 2 * (uint64_t)limit + 1));
}

/* A value that a later release has added reads as 0, which means unknown. */
static uint8_t take_choice(struct playback *playback, unsigned last)
{
    uint64_t choice = take_number(playback, UINT64_MAX);
    return choice <= last ? (uint8_t)choice : 0;
}

static char take_core_kind(struct playback *playback)
{
    uint8_t letter = take_choice(playback, 'Z');
    return (char)(letter && strchr("EMPS", letter) ? letter : 0);
}

static int16_t take_cpu(struct playback *playback)
{
    int64_t cpu = take_signed(playback, INT16_MAX);
    return (int16_t)(cpu >= 0 && cpu < CPU_LIMIT ? cpu : CPU_UNKNOWN);
}

static float take_float(struct playback *playback)
{
    uint64_t field = take_number(playback, UINT32_MAX);
    uint32_t bits = (uint32_t)(field - 1);
    float value;
    memcpy(&value, &bits, sizeof value);
    return field && value >= 0 && value < 1e15F ? value : NAN;
}

static uint32_t take_id(struct playback *playback, const struct table *table)
{
    uint64_t id = take_number(playback, UINT64_MAX);
    if (id <= table->count)
        return (uint32_t)id;
    playback->fault = "an id has no definition";
    return 0;
}

static uint32_t take_required_id(struct playback *playback, const struct table *table)
{
    uint32_t id = take_id(playback, table);
    if (!id)
        playback->fault = "an id has no definition";
    return id;
}

static const char *text_of(const struct playback *playback, uint32_t id)
{
    return id ? ((const char **)playback->texts.items)[id - 1] : NULL;
}

static const char *take_text(struct playback *playback)
{
    return text_of(playback, take_id(playback, &playback->texts));
}

static void define(struct playback *playback, struct table *table, const void *item, size_t size)
{
    if (++playback->definitions > DEFINITION_LIMIT || playback->text.bytes > DEFINED_TEXT_LIMIT)
        playback->fault = "too much is defined at once";
    if (playback->fault)
        return;
    table->items = xreserve(table->items, &table->capacity, table->count + 1, size);
    memcpy((char *)table->items + table->count++ * size, item, size);
}

static void define_text(struct playback *playback)
{
    size_t length = (size_t)(playback->payload.end - playback->payload.next);
    const char *text = arena_text(&playback->text, (const char *)playback->payload.next, length);
    if (length > NAME_LENGTH_LIMIT)
        playback->fault = "a name is too long";
    define(playback, &playback->texts, &text, sizeof text);
}

static void define_image(struct playback *playback)
{
    struct image image;
    image.name = text_of(playback, take_required_id(playback, &playback->texts));
    image.path = take_text(playback);
    image.id = take_text(playback);
    image.arch = take_text(playback);
    image.owner = take_choice(playback, CODE_KERNEL);
    define(playback, &playback->images, &image, sizeof image);
}

static void define_frame(struct playback *playback)
{
    struct batch_frame frame;
    frame.name = text_of(playback, take_required_id(playback, &playback->texts));
    frame.image = take_id(playback, &playback->images);
    frame.offset = take_number(playback, UINT64_MAX) - 1;
    frame.file = take_text(playback);
    frame.line = (uint32_t)take_number(playback, UINT32_MAX);
    define(playback, &playback->frames, &frame, sizeof frame);
}

static const struct defined_stack *stack_of(const struct playback *playback, uint32_t id)
{
    return (const struct defined_stack *)playback->stacks.items + (id - 1);
}

static void define_stack(struct playback *playback)
{
    size_t latest = playback->stacks.count;
    struct defined_stack stack;
    stack.frame = take_required_id(playback, &playback->frames);
    stack.caller = (uint32_t)(latest - take_number(playback, latest));
    stack.depth = stack.caller ? stack_of(playback, stack.caller)->depth + 1 : 1;
    if (stack.depth > STACK_DEPTH_LIMIT)
        playback->fault = "a stack is too deep";
    define(playback, &playback->stacks, &stack, sizeof stack);
}

static void define_thread(struct playback *playback)
{
    struct thread thread;
    thread.pid = (int32_t)take_signed(playback, INT32_MAX);
    thread.tid = take_number(playback, UINT64_MAX);
    thread.process_name = take_text(playback);
    thread.name = take_text(playback);
    thread.is_main = take_choice(playback, 1);
    define(playback, &playback->threads, &thread, sizeof thread);
}

/* These give the batch what a sample refers to, once, and return its index there. */

static uint32_t remember(struct table *table, uint32_t id, uint32_t index)
{
    map_put(&table->in_batch, id, (uint64_t)index + 1);
    return index;
}

static uint32_t lend_image(struct playback *playback, uint32_t id)
{
    uint64_t known = map_get(&playback->images.in_batch, id);
    if (known || !id)
        return id ? (uint32_t)(known - 1) : IMAGE_NONE;
    const struct image *images = playback->images.items;
    return remember(&playback->images, id, batch_add_image(playback->batch, &images[id - 1]));
}

static uint32_t lend_frame(struct playback *playback, uint32_t id)
{
    uint64_t known = map_get(&playback->frames.in_batch, id);
    if (known)
        return (uint32_t)(known - 1);
    struct batch_frame frame = ((const struct batch_frame *)playback->frames.items)[id - 1];
    frame.image = lend_image(playback, frame.image);
    return remember(&playback->frames, id, batch_add_frame(playback->batch, &frame));
}

static uint32_t lend_thread(struct playback *playback, uint32_t id)
{
    uint64_t known = map_get(&playback->threads.in_batch, id);
    if (known)
        return (uint32_t)(known - 1);
    const struct thread *threads = playback->threads.items;
    return remember(&playback->threads, id, batch_add_thread(playback->batch, &threads[id - 1]));
}

static const uint32_t *lend_stack(struct playback *playback, uint32_t id)
{
    uint32_t *frames = map_get_pointer(&playback->stacks.in_batch, id);
    if (frames)
        return frames;
    struct arena *arena = &playback->batch->arena;
    size_t bytes_before = arena->bytes;
    frames = arena_alloc(arena, stack_of(playback, id)->depth * sizeof *frames);
    map_put_pointer(&playback->stacks.in_batch, id, frames);
    for (uint32_t *next = frames; id && !playback->fault; id = stack_of(playback, id)->caller) {
        *next++ = lend_frame(playback, stack_of(playback, id)->frame);
        if (arena->bytes - bytes_before > STACK_TEXT_LIMIT)
            playback->fault = "the names in a stack are too long";
    }
    return frames;
}

static void add_event(struct playback *playback, const struct event *event)
{
    if (playback->fault)
        return;
    struct range range = event_range(event);
    playback->extent = playback->has_events ? range_union(playback->extent, range) : range;
    playback->has_events = true;
    *batch_add(playback->batch, event->kind, 0, 0) = *event;
}

static void read_sample(struct playback *playback)
{
    struct event event = {.kind = EVENT_SAMPLE};
    struct tick *tick = &event.sample.tick;
    event.time_ns = playback->sample_ns + take_signed(playback, TIME_LIMIT_NS);
    uint32_t stack = take_id(playback, &playback->stacks);
    uint32_t thread = take_required_id(playback, &playback->threads);
    tick->weight = take_number(playback, SAMPLE_WEIGHT_LIMIT);
    tick->count = (uint32_t)take_number(playback, UINT32_MAX);
    tick->cpu = take_cpu(playback);
    tick->core_kind = take_core_kind(playback);
    tick->instructions = (uint32_t)take_number(playback, UINT32_MAX);
    tick->cycles = (uint32_t)take_number(playback, UINT32_MAX);
    event.duration_ns = (int64_t)take_number(playback, TIME_LIMIT_NS);
    if (event.time_ns < 0 || event.time_ns > TIME_LIMIT_NS)
        playback->fault = "a time is out of range";
    if (playback->fault)
        return;

    playback->sample_ns = event.time_ns;
    event.sample.thread = lend_thread(playback, thread);
    if (stack) {
        event.sample.depth = stack_of(playback, stack)->depth;
        event.sample.frames = lend_stack(playback, stack);
    }
    add_event(playback, &event);
}

static bool is_sound_fact(uint64_t key, int64_t number)
{
    if (key == FACT_UNIT)
        return number >= 0 && number <= UNIT_EVENTS;
    if (key == FACT_SCOPE)
        return number >= 0 && number <= SCOPE_LAUNCHED;
    if (key == FACT_START || key == FACT_END || key == FACT_FRAME_PERIOD || key == FACT_CLOCK_ERROR)
        return number >= 0 && number <= TIME_LIMIT_NS;
    return key < FACT_COUNT;
}

static void read_fact(struct playback *playback)
{
    uint64_t key = take_number(playback, UINT64_MAX);
    const char *text = take_text(playback);
    int64_t number = take_signed(playback, INT64_MAX);
    if (key == FACT_FRAME_SOURCE && text && strcmp(text, "hitches") != 0)
        playback->has_outside_frames = true;
    if (!playback->fault && is_sound_fact(key, number))
        batch_add_fact(playback->batch, (enum fact_key)key, text, number);
}

static struct event take_interval(struct playback *playback, enum event_kind kind)
{
    struct event event = {.kind = kind};
    event.time_ns = (int64_t)take_number(playback, TIME_LIMIT_NS);
    event.duration_ns = (int64_t)take_number(playback, TIME_LIMIT_NS);
    return event;
}

static void read_covered(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_COVERED);
    add_event(playback, &event);
}

static void read_loss(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_LOSS);
    add_event(playback, &event);
}

static void read_core(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_CORE);
    event.core.cpu = take_cpu(playback);
    event.core.kind = take_core_kind(playback);
    event.core.cluster = take_choice(playback, UINT8_MAX);
    event.core.clock_kind = take_choice(playback, CLOCK_KIND_NOMINAL);
    event.core.load = take_float(playback);
    event.core.mhz = take_float(playback);
    event.core.requested_mhz = take_float(playback);
    if (event.core.load > 1)
        event.core.load = 1;
    if (event.core.cpu != CPU_UNKNOWN)
        add_event(playback, &event);
}

static void read_system(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_SYSTEM);
    event.system.thermal = take_choice(playback, THERMAL_SLEEPING);
    event.system.pressure = take_choice(playback, PRESSURE_CRITICAL);
    event.system.watts = take_float(playback);
    event.system.swapped_bytes_per_s = take_float(playback);
    event.system.footprint_bytes = take_number(playback, UINT64_MAX);
    event.system.instructions = take_number(playback, UINT64_MAX);
    event.system.cycles = take_number(playback, UINT64_MAX);
    add_event(playback, &event);
}

/* Older files lack the field. In them only hitches come from outside, after their source's name. */
static bool take_is_in_trace(struct playback *playback, enum marker_kind kind)
{
    if (playback->payload.next == playback->payload.end)
        return kind != MARKER_HITCH || !playback->has_outside_frames;
    return take_choice(playback, 1);
}

static void read_marker(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_MARKER);
    uint64_t kind = take_number(playback, UINT64_MAX);
    if (kind > MARKER_SIGNPOST)
        return;
    event.marker.kind = (enum marker_kind)kind;
    event.marker.pid = (int32_t)take_signed(playback, INT32_MAX);
    event.marker.tid = take_number(playback, UINT64_MAX);
    event.marker.frames = (uint32_t)take_number(playback, UINT32_MAX);
    event.marker.lead_ns = take_signed(playback, TIME_LIMIT_NS);
    event.marker.gpu_ns = take_signed(playback, TIME_LIMIT_NS);
    event.marker.label = batch_text(playback->batch, take_text(playback));
    event.marker.is_in_trace = take_is_in_trace(playback, event.marker.kind);
    add_event(playback, &event);
}

static void read_frames(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_FRAMES);
    int64_t presented = take_signed(playback, INT32_MAX);
    event.frames.presented = presented < 0 ? -1 : (int32_t)presented;
    add_event(playback, &event);
}

static void read_anchored(struct playback *playback)
{
    struct event event = take_interval(playback, EVENT_ANCHORED);
    event.clock_error_ns = (int64_t)take_number(playback, TIME_LIMIT_NS);
    add_event(playback, &event);
}

static void read_complete(struct playback *playback)
{
    int64_t complete_ns = (int64_t)take_number(playback, TIME_LIMIT_NS);
    if (complete_ns > playback->batch->complete_ns)
        playback->batch->complete_ns = complete_ns;
}

const char *playback_record(struct playback *playback, uint64_t kind, struct wire payload)
{
    static void (*const readers[])(struct playback *) = {
        [RECORD_RESET] = forget_definitions, [RECORD_COMPLETE] = read_complete,
        [RECORD_TEXT] = define_text,         [RECORD_IMAGE] = define_image,
        [RECORD_FRAME] = define_frame,       [RECORD_STACK] = define_stack,
        [RECORD_THREAD] = define_thread,     [RECORD_FACT] = read_fact,
        [RECORD_SAMPLE] = read_sample,       [RECORD_COVERED] = read_covered,
        [RECORD_LOSS] = read_loss,           [RECORD_CORE] = read_core,
        [RECORD_SYSTEM] = read_system,       [RECORD_MARKER] = read_marker,
        [RECORD_FRAMES] = read_frames,       [RECORD_ANCHORED] = read_anchored,
    };
    playback->payload = payload;
    if (kind < COUNT_OF(readers) && readers[kind])
        readers[kind](playback);
    return playback->fault;
}
