#include "collectors/kperf/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/kperf/decoder.h"
#include "collectors/kperf/stack.h"
#include "collectors/readers.h"

enum {
    MAGIC_VERSION_1 = 0x55aa0101,
    MAGIC_VERSION_2 = 0x55aa0200,
    MAGIC_VERSION_3 = 0x55aa0300,
    FILE_PAGE_SIZE = 4096,
    RECORD_SIZE = sizeof(struct kdebug_record),
};

struct file_header {
    uint32_t magic;
    uint32_t thread_count;
    uint32_t time_of_day[3];
    uint32_t is_64_bit;
    uint64_t ticks_per_s;
    char unused[0x100];
};

struct file_reader {
    const char *name;
    double fps;
    struct buffer held;            /* all before the records; later, a record that was cut */
    struct kperf_decoder *decoder; /* NULL until the records begin */
};

static size_t records_offset(size_t thread_count)
{
    size_t size = sizeof(struct file_header) + thread_count * sizeof(struct kdebug_thread);
    return (size + FILE_PAGE_SIZE - 1) / FILE_PAGE_SIZE * FILE_PAGE_SIZE;
}

void kdebug_file_begin(struct buffer *out, uint64_t ticks_per_s, const struct kdebug_thread *map,
                       size_t count)
{
    static const char padding[FILE_PAGE_SIZE];
    struct file_header header = {.magic = MAGIC_VERSION_2,
                                 .thread_count = (uint32_t)count,
                                 .is_64_bit = 1,
                                 .ticks_per_s = ticks_per_s};
    buffer_add(out, &header, sizeof header);
    buffer_add(out, map, count * sizeof *map);
    buffer_add(out, padding, records_offset(count) - sizeof header - count * sizeof *map);
}

/* The other versions too, so that their owners are told what is wrong. */
static bool recognises(const char *head, size_t size)
{
    uint32_t magic = 0;
    if (size >= sizeof magic)
        memcpy(&magic, head, sizeof magic);
    return magic == MAGIC_VERSION_1 || magic == MAGIC_VERSION_2 || magic == MAGIC_VERSION_3;
}

static void *open_reader(const struct reader_options *options)
{
    struct file_reader *reader = xcalloc(1, sizeof *reader);
    reader->name = options->name;
    reader->fps = options->fps;
    return reader;
}

static void close_reader(void *context)
{
    struct file_reader *reader = context;
    kperf_decoder_free(reader->decoder);
    buffer_release(&reader->held);
    free(reader);
}

struct input {
    const char *bytes;
    size_t size;
};

/* Moves input to the held bytes until there are `wanted` of them. Returns true once there are. */
static bool hold(struct file_reader *reader, struct input *input, size_t wanted)
{
    size_t missing = wanted > reader->held.size ? wanted - reader->held.size : 0;
    size_t size = missing < input->size ? missing : input->size;
    if (size) {
        buffer_add(&reader->held, input->bytes, size);
        *input = (struct input){input->bytes + size, input->size - size};
    }
    return size == missing;
}

static int check_header(const char *name, const struct file_header *header, struct error *error)
{
    if (header->magic != MAGIC_VERSION_2)
        return error_set(error,
                         "%s is not a kdebug trace of version 2, the only one that xctop reads; "
                         "record with `sudo xctop -o FILE.xctop` instead",
                         name);
    if (header->thread_count > KDEBUG_THREAD_LIMIT)
        return error_set(error, "%s is damaged: it lists %" PRIu32 " threads, and the limit is %d",
                         name, header->thread_count, KDEBUG_THREAD_LIMIT);
    if (header->ticks_per_s == 0)
        return error_set(error, "%s is damaged: its header gives no clock rate", name);
    return 0;
}

static int read_front(struct file_reader *reader, struct input *input, struct batch *batch,
                      struct error *error)
{
    struct file_header header;
    if (!hold(reader, input, sizeof header))
        return 0;
    memcpy(&header, reader->held.data, sizeof header);
    if (check_header(reader->name, &header, error) < 0)
        return -1;
    if (!hold(reader, input, records_offset(header.thread_count)))
        return 0;

    /* Only Intel Macs count their ticks in nanoseconds. */
    reader->decoder = kperf_decoder_new(&(struct kperf_decoder_options){
        .timebase = {NS_PER_S, header.ticks_per_s},
        .is_arm = header.ticks_per_s != NS_PER_S,
        .subject = PID_UNKNOWN,
        .frame_ns = frame_period_ns(reader->fps),
        .is_frame_given = reader->fps > 0,
    });
    batch_add_fact(batch, FACT_SOURCE, "kperf", 0);
    batch_add_fact(batch, FACT_UNIT, NULL, UNIT_NS);
    const void *map = reader->held.data + sizeof header;
    kperf_decoder_take_thread_map(reader->decoder, map, header.thread_count, batch);
    buffer_release(&reader->held);
    return 0;
}

static int read_records(struct file_reader *reader, const char *bytes, size_t count,
                        struct batch *batch, struct error *error)
{
    const struct kperf_decoder_status *status = kperf_decoder_status(reader->decoder);
    for (size_t i = 0; i < count; i++) {
        uint64_t overflows = status->overflows;
        kperf_decoder_feed(reader->decoder, bytes + i * RECORD_SIZE, 1, batch);
        if (status->overflows && !overflows)
            batch_add_fact(batch, FACT_UNIT, NULL, UNIT_EVENTS);
        if (status->saw_too_many_threads)
            return error_set(error, "%s is damaged: it has more than %d threads at once",
                             reader->name, KDEBUG_THREAD_LIMIT);
        if (status->saw_deep_stack)
            return error_set(error, "%s is damaged: it has a stack of more than %d frames",
                             reader->name, STACK_WORD_LIMIT);
    }
    return 0;
}

static int feed(void *context, const char *bytes, size_t size, struct batch *batch,
                struct error *error)
{
    struct file_reader *reader = context;
    struct input input = {bytes, size};
    batch->origin = ADDRESSES_FOREIGN;
    if (!reader->decoder && read_front(reader, &input, batch, error) < 0)
        return -1;
    if (!reader->decoder)
        return 0;

    if (reader->held.size && hold(reader, &input, RECORD_SIZE)) {
        if (read_records(reader, reader->held.data, 1, batch, error) < 0)
            return -1;
        buffer_consume(&reader->held, RECORD_SIZE);
    }
    size_t rest = input.size % RECORD_SIZE;
    if (read_records(reader, input.bytes, input.size / RECORD_SIZE, batch, error) < 0)
        return -1;
    if (rest)
        buffer_add(&reader->held, input.bytes + input.size - rest, rest);
    batch->complete_ns = kperf_decoder_complete_ns(reader->decoder);
    return 0;
}

static void state_rate(const struct file_reader *reader, struct batch *batch)
{
    const struct kperf_decoder_status *status = kperf_decoder_status(reader->decoder);
    int64_t period_ns = status->timer_period_ns;
    if (period_ns) {
        batch_add_fact(batch, FACT_RATE, NULL, (NS_PER_S + period_ns / 2) / period_ns);
    } else if (status->ticks && !status->overflows) {
        batch_add_fact(batch, FACT_ESTIMATE, NULL, 1);
        batch_add_notice(batch, "%s does not give its timer's period; a sample counts as 1 ms",
                         reader->name);
    }
}

static int finish(void *context, struct batch *batch, struct error *error)
{
    struct file_reader *reader = context;
    batch->origin = ADDRESSES_FOREIGN;
    if (!reader->decoder)
        return error_set(error, "%s is cut short before its first record; copy it again",
                         reader->name);
    if (reader->held.size)
        batch_add_notice(batch, "%s is cut short in a record; all before that was read",
                         reader->name);
    kperf_decoder_finish(reader->decoder, batch);
    state_rate(reader, batch);
    batch->complete_ns = kperf_decoder_complete_ns(reader->decoder);
    return 0;
}

const struct reader_type kdebug_reader = {
    .description = "a raw kdebug trace",
    .takes_fps = true,
    .recognises = recognises,
    .open = open_reader,
    .feed = feed,
    .finish = finish,
    .close = close_reader,
};
