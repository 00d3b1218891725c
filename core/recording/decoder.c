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

struct recording_decoder {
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

struct recording_decoder *recording_decoder_new(void)
{
    return xcalloc(1, sizeof(struct recording_decoder));
}

static void release_table(struct table *table)
{
    free(table->items);
    map_release(&table->in_batch);
    *table = (struct table){0};
}

static void forget_definitions(struct recording_decoder *decoder)
{
    arena_release(&decoder->text);
    release_table(&decoder->texts);
    release_table(&decoder->images);
    release_table(&decoder->frames);
    release_table(&decoder->stacks);
    release_table(&decoder->threads);
    decoder->definitions = 0;
}

void recording_decoder_free(struct recording_decoder *decoder)
{
    forget_definitions(decoder);
    free(decoder);
}

void recording_decoder_use_batch(struct recording_decoder *decoder, struct batch *batch)
{
    decoder->batch = batch;
    map_clear(&decoder->images.in_batch);
    map_clear(&decoder->frames.in_batch);
    map_clear(&decoder->stacks.in_batch);
    map_clear(&decoder->threads.in_batch);
}

bool recording_decoder_extent(const struct recording_decoder *decoder, struct range *extent)
{
    *extent = decoder->extent;
    return decoder->has_events;
}

/* Each of these reads the next field. A bad one sets the fault and reads as 0. */

static uint64_t take_number(struct recording_decoder *decoder, uint64_t limit)
{
    uint64_t number = 0;
    if (decoder->payload.next == decoder->payload.end)
        return 0;
    if (wire_take(&decoder->payload, &number) && number <= limit)
        return number;
    decoder->fault = "a number is out of range";
    return 0;
}

static int64_t take_signed(struct recording_decoder *decoder, int64_t limit)
{
    return wire_to_signed(take_number(decoder, 2 * (uint64_t)limit + 1));
}

/* A value that a later release has added reads as 0, which means unknown. */
static uint8_t take_choice(struct recording_decoder *decoder, unsigned last)
{
    uint64_t choice = take_number(decoder, UINT64_MAX);
    return choice <= last ? (uint8_t)choice : 0;
}

static char take_core_kind(struct recording_decoder *decoder)
{
    uint8_t letter = take_choice(decoder, 'Z');
    return (char)(letter && strchr("EMPS", letter) ? letter : 0);
}

static int16_t take_cpu(struct recording_decoder *decoder)
{
    int64_t cpu = take_signed(decoder, INT16_MAX);
    return (int16_t)(cpu >= 0 && cpu < CPU_LIMIT ? cpu : CPU_UNKNOWN);
}

static float take_float(struct recording_decoder *decoder)
{
    uint64_t field = take_number(decoder, UINT32_MAX);
    uint32_t bits = (uint32_t)(field - 1);
    float value;
    memcpy(&value, &bits, sizeof value);
    return field && value >= 0 && value < 1e15F ? value : NAN;
}

static uint32_t take_id(struct recording_decoder *decoder, const struct table *table)
{
    uint64_t id = take_number(decoder, UINT64_MAX);
    if (id <= table->count)
        return (uint32_t)id;
    decoder->fault = "an id has no definition";
    return 0;
}

static uint32_t take_required_id(struct recording_decoder *decoder, const struct table *table)
{
    uint32_t id = take_id(decoder, table);
    if (!id)
        decoder->fault = "an id has no definition";
    return id;
}

static const char *text_of(const struct recording_decoder *decoder, uint32_t id)
{
    return id ? ((const char **)decoder->texts.items)[id - 1] : NULL;
}

static const char *take_text(struct recording_decoder *decoder)
{
    return text_of(decoder, take_id(decoder, &decoder->texts));
}

static void define(struct recording_decoder *decoder, struct table *table, const void *item,
                   size_t size)
{
    if (++decoder->definitions > DEFINITION_LIMIT || decoder->text.bytes > DEFINED_TEXT_LIMIT)
        decoder->fault = "too much is defined at once";
    if (decoder->fault)
        return;
    table->items = xreserve(table->items, &table->capacity, table->count + 1, size);
    memcpy((char *)table->items + table->count++ * size, item, size);
}

static void define_text(struct recording_decoder *decoder)
{
    size_t length = (size_t)(decoder->payload.end - decoder->payload.next);
    const char *text = arena_text(&decoder->text, (const char *)decoder->payload.next, length);
    if (length > NAME_LENGTH_LIMIT)
        decoder->fault = "a name is too long";
    define(decoder, &decoder->texts, &text, sizeof text);
}

static void define_image(struct recording_decoder *decoder)
{
    struct image image;
    image.name = text_of(decoder, take_required_id(decoder, &decoder->texts));
    image.path = take_text(decoder);
    image.id = take_text(decoder);
    image.arch = take_text(decoder);
    image.owner = take_choice(decoder, CODE_KERNEL);
    define(decoder, &decoder->images, &image, sizeof image);
}

static void define_frame(struct recording_decoder *decoder)
{
    struct batch_frame frame;
    frame.name = text_of(decoder, take_required_id(decoder, &decoder->texts));
    frame.image = take_id(decoder, &decoder->images);
    frame.offset = take_number(decoder, UINT64_MAX) - 1;
    frame.file = take_text(decoder);
    frame.line = (uint32_t)take_number(decoder, UINT32_MAX);
    define(decoder, &decoder->frames, &frame, sizeof frame);
}

static const struct defined_stack *stack_of(const struct recording_decoder *decoder, uint32_t id)
{
    return (const struct defined_stack *)decoder->stacks.items + (id - 1);
}

static void define_stack(struct recording_decoder *decoder)
{
    size_t latest = decoder->stacks.count;
    struct defined_stack stack;
    stack.frame = take_required_id(decoder, &decoder->frames);
    stack.caller = (uint32_t)(latest - take_number(decoder, latest));
    stack.depth = stack.caller ? stack_of(decoder, stack.caller)->depth + 1 : 1;
    if (stack.depth > STACK_DEPTH_LIMIT)
        decoder->fault = "a stack is too deep";
    define(decoder, &decoder->stacks, &stack, sizeof stack);
}

static void define_thread(struct recording_decoder *decoder)
{
    struct thread thread;
    thread.pid = (int32_t)take_signed(decoder, INT32_MAX);
    thread.tid = take_number(decoder, UINT64_MAX);
    thread.process_name = take_text(decoder);
    thread.name = take_text(decoder);
    thread.is_main = take_choice(decoder, 1);
    define(decoder, &decoder->threads, &thread, sizeof thread);
}

/* These give the batch what a sample refers to, once, and return its index there. */

static uint32_t remember(struct table *table, uint32_t id, uint32_t index)
{
    map_put(&table->in_batch, id, (uint64_t)index + 1);
    return index;
}

static uint32_t lend_image(struct recording_decoder *decoder, uint32_t id)
{
    uint64_t known = map_get(&decoder->images.in_batch, id);
    if (known || !id)
        return id ? (uint32_t)(known - 1) : IMAGE_NONE;
    const struct image *images = decoder->images.items;
    return remember(&decoder->images, id, batch_add_image(decoder->batch, &images[id - 1]));
}

static uint32_t lend_frame(struct recording_decoder *decoder, uint32_t id)
{
    uint64_t known = map_get(&decoder->frames.in_batch, id);
    if (known)
        return (uint32_t)(known - 1);
    struct batch_frame frame = ((const struct batch_frame *)decoder->frames.items)[id - 1];
    frame.image = lend_image(decoder, frame.image);
    return remember(&decoder->frames, id, batch_add_frame(decoder->batch, &frame));
}

static uint32_t lend_thread(struct recording_decoder *decoder, uint32_t id)
{
    uint64_t known = map_get(&decoder->threads.in_batch, id);
    if (known)
        return (uint32_t)(known - 1);
    const struct thread *threads = decoder->threads.items;
    return remember(&decoder->threads, id, batch_add_thread(decoder->batch, &threads[id - 1]));
}

static const uint32_t *lend_stack(struct recording_decoder *decoder, uint32_t id)
{
    uint32_t *frames = map_get_pointer(&decoder->stacks.in_batch, id);
    if (frames)
        return frames;
    struct arena *arena = &decoder->batch->arena;
    size_t bytes_before = arena->bytes;
    frames = arena_alloc(arena, stack_of(decoder, id)->depth * sizeof *frames);
    map_put_pointer(&decoder->stacks.in_batch, id, frames);
    for (uint32_t *next = frames; id && !decoder->fault; id = stack_of(decoder, id)->caller) {
        *next++ = lend_frame(decoder, stack_of(decoder, id)->frame);
        if (arena->bytes - bytes_before > STACK_TEXT_LIMIT)
            decoder->fault = "the names in a stack are too long";
    }
    return frames;
}

static void add_event(struct recording_decoder *decoder, const struct event *event)
{
    if (decoder->fault)
        return;
    struct range range = event_range(event);
    decoder->extent = decoder->has_events ? range_union(decoder->extent, range) : range;
    decoder->has_events = true;
    *batch_add(decoder->batch, event->kind, 0, 0) = *event;
}

static void read_sample(struct recording_decoder *decoder)
{
    struct event event = {.kind = EVENT_SAMPLE};
    struct tick *tick = &event.sample.tick;
    event.time_ns = decoder->sample_ns + take_signed(decoder, TIME_LIMIT_NS);
    uint32_t stack = take_id(decoder, &decoder->stacks);
    uint32_t thread = take_required_id(decoder, &decoder->threads);
    tick->weight = take_number(decoder, SAMPLE_WEIGHT_LIMIT);
    tick->count = (uint32_t)take_number(decoder, UINT32_MAX);
    tick->cpu = take_cpu(decoder);
    tick->core_kind = take_core_kind(decoder);
    tick->instructions = (uint32_t)take_number(decoder, UINT32_MAX);
    tick->cycles = (uint32_t)take_number(decoder, UINT32_MAX);
    event.duration_ns = (int64_t)take_number(decoder, TIME_LIMIT_NS);
    if (event.time_ns < 0 || event.time_ns > TIME_LIMIT_NS)
        decoder->fault = "a time is out of range";
    if (decoder->fault)
        return;

    decoder->sample_ns = event.time_ns;
    event.sample.thread = lend_thread(decoder, thread);
    if (stack) {
        event.sample.depth = stack_of(decoder, stack)->depth;
        event.sample.frames = lend_stack(decoder, stack);
    }
    add_event(decoder, &event);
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

static void read_fact(struct recording_decoder *decoder)
{
    uint64_t key = take_number(decoder, UINT64_MAX);
    const char *text = take_text(decoder);
    int64_t number = take_signed(decoder, INT64_MAX);
    if (key == FACT_FRAME_SOURCE && text && strcmp(text, "hitches") != 0)
        decoder->has_outside_frames = true;
    if (!decoder->fault && is_sound_fact(key, number))
        batch_add_fact(decoder->batch, (enum fact_key)key, text, number);
}

static struct event take_interval(struct recording_decoder *decoder, enum event_kind kind)
{
    struct event event = {.kind = kind};
    event.time_ns = (int64_t)take_number(decoder, TIME_LIMIT_NS);
    event.duration_ns = (int64_t)take_number(decoder, TIME_LIMIT_NS);
    return event;
}

static void read_covered(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_COVERED);
    add_event(decoder, &event);
}

static void read_loss(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_LOSS);
    add_event(decoder, &event);
}

static void read_core(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_CORE);
    event.core.cpu = take_cpu(decoder);
    event.core.kind = take_core_kind(decoder);
    event.core.cluster = take_choice(decoder, UINT8_MAX);
    event.core.clock_kind = take_choice(decoder, CLOCK_KIND_NOMINAL);
    event.core.load = take_float(decoder);
    event.core.mhz = take_float(decoder);
    event.core.requested_mhz = take_float(decoder);
    if (event.core.load > 1)
        event.core.load = 1;
    if (event.core.cpu != CPU_UNKNOWN)
        add_event(decoder, &event);
}

static void read_system(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_SYSTEM);
    event.system.thermal = take_choice(decoder, THERMAL_SLEEPING);
    event.system.pressure = take_choice(decoder, PRESSURE_CRITICAL);
    event.system.watts = take_float(decoder);
    event.system.swapped_bytes_per_s = take_float(decoder);
    event.system.footprint_bytes = take_number(decoder, UINT64_MAX);
    event.system.instructions = take_number(decoder, UINT64_MAX);
    event.system.cycles = take_number(decoder, UINT64_MAX);
    add_event(decoder, &event);
}

/* Older files lack the field. In them only hitches come from outside, after their source's name. */
static bool take_is_in_trace(struct recording_decoder *decoder, enum marker_kind kind)
{
    if (decoder->payload.next == decoder->payload.end)
        return kind != MARKER_HITCH || !decoder->has_outside_frames;
    return take_choice(decoder, 1);
}

static void read_marker(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_MARKER);
    uint64_t kind = take_number(decoder, UINT64_MAX);
    if (kind > MARKER_SIGNPOST)
        return;
    event.marker.kind = (enum marker_kind)kind;
    event.marker.pid = (int32_t)take_signed(decoder, INT32_MAX);
    event.marker.tid = take_number(decoder, UINT64_MAX);
    event.marker.frames = (uint32_t)take_number(decoder, UINT32_MAX);
    event.marker.lead_ns = take_signed(decoder, TIME_LIMIT_NS);
    event.marker.gpu_ns = take_signed(decoder, TIME_LIMIT_NS);
    event.marker.label = batch_text(decoder->batch, take_text(decoder));
    event.marker.is_in_trace = take_is_in_trace(decoder, event.marker.kind);
    add_event(decoder, &event);
}

static void read_frames(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_FRAMES);
    int64_t presented = take_signed(decoder, INT32_MAX);
    event.frames.presented = presented < 0 ? -1 : (int32_t)presented;
    add_event(decoder, &event);
}

static void read_anchored(struct recording_decoder *decoder)
{
    struct event event = take_interval(decoder, EVENT_ANCHORED);
    event.clock_error_ns = (int64_t)take_number(decoder, TIME_LIMIT_NS);
    add_event(decoder, &event);
}

static void read_complete(struct recording_decoder *decoder)
{
    int64_t complete_ns = (int64_t)take_number(decoder, TIME_LIMIT_NS);
    if (complete_ns > decoder->batch->complete_ns)
        decoder->batch->complete_ns = complete_ns;
}

const char *recording_decoder_record(struct recording_decoder *decoder, uint64_t kind,
                                     struct wire payload)
{
    static void (*const readers[])(struct recording_decoder *) = {
        [RECORD_RESET] = forget_definitions, [RECORD_COMPLETE] = read_complete,
        [RECORD_TEXT] = define_text,         [RECORD_IMAGE] = define_image,
        [RECORD_FRAME] = define_frame,       [RECORD_STACK] = define_stack,
        [RECORD_THREAD] = define_thread,     [RECORD_FACT] = read_fact,
        [RECORD_SAMPLE] = read_sample,       [RECORD_COVERED] = read_covered,
        [RECORD_LOSS] = read_loss,           [RECORD_CORE] = read_core,
        [RECORD_SYSTEM] = read_system,       [RECORD_MARKER] = read_marker,
        [RECORD_FRAMES] = read_frames,       [RECORD_ANCHORED] = read_anchored,
    };
    decoder->payload = payload;
    if (kind < COUNT_OF(readers) && readers[kind])
        readers[kind](decoder);
    return decoder->fault;
}
