#include "collectors/input/detect.h"

#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "collectors/readers.h"
#include "core/base/buffer.h"
#include "core/recording/recording.h"

#define GZIP_MAGIC "\x1f\x8b"
#define UTF8_MARK "\xef\xbb\xbf"

enum {
    UNPACKED_STEP = 256 << 10,
    /* Apple's text formats shrink 10 to 50 times, and a bomb 1,000 times. */
    GZIP_RATIO_LIMIT = 200,
    GZIP_ALLOWANCE = 1 << 20,
    /* A recording is compressed already, and the two ratios multiply. */
    RECORDING_RATIO_LIMIT = 20,
    RECORDING_ALLOWANCE = 16 << 10,
};

static const struct reader_type *const readers[] = {
    &recording_reader, &kdebug_reader, &powermetrics_reader, &xctrace_reader, &sample_reader,
};

enum packing {
    PACKING_UNKNOWN,
    PACKING_NONE,
    PACKING_GZIP,
};

struct intake {
    struct reader_options options;
    intake_take *take;
    void *context;

    enum packing packing;
    struct buffer start; /* held until there is enough to tell the packing by */
    z_stream gzip;
    bool member_ended; /* gzip files may be joined end to end */
    uint64_t packed_bytes, unpacked_bytes;
    char *unpacked;

    struct buffer head; /* held until there is enough to pick a reader by */
    const struct reader_type *type;
    void *reader;
};

struct intake *intake_new(const struct reader_options *options, intake_take *take, void *context)
{
    struct intake *intake = xmalloc(sizeof *intake);
    *intake = (struct intake){.options = *options, .take = take, .context = context};
    return intake;
}

void intake_free(struct intake *intake)
{
    if (intake->type)
        intake->type->close(intake->reader);
    if (intake->packing == PACKING_GZIP)
        inflateEnd(&intake->gzip);
    buffer_release(&intake->start);
    buffer_release(&intake->head);
    free(intake->unpacked);
    free(intake);
}

static bool begins_with(const struct buffer *bytes, const char *prefix)
{
    return bytes->size >= strlen(prefix) && memcmp(bytes->data, prefix, strlen(prefix)) == 0;
}

/* What a reader added before it failed is sound, so the batch goes on either way. */
static int hand_on(struct intake *intake, struct batch *batch, int status)
{
    if (!batch->event_count && !batch->complete_ns) {
        batch_free(batch);
        batch = NULL;
    }
    return !batch || intake->take(intake->context, batch) ? status : -1;
}

static int check_ratio(const struct intake *intake, struct error *error)
{
    bool is_recording = intake->type == &recording_reader;
    int limit = is_recording ? RECORDING_RATIO_LIMIT : GZIP_RATIO_LIMIT;
    uint64_t allowance = is_recording ? RECORDING_ALLOWANCE : GZIP_ALLOWANCE;
    if (intake->unpacked_bytes <= allowance + limit * intake->packed_bytes)
        return 0;
    return error_set(error,
                     "%s unpacks to over %d times its size, as a decompression bomb does; if you "
                     "trust it, gunzip it first",
                     intake->options.name, limit);
}

static int feed_reader(struct intake *intake, const char *bytes, size_t size, struct error *error)
{
    if (check_ratio(intake, error) < 0)
        return -1;
    do {
        struct batch *batch = batch_new();
        int status = intake->type->feed(intake->reader, bytes, size, batch, error);
        if (hand_on(intake, batch, status) < 0)
            return -1;
        size = 0;
    } while (intake->type == &recording_reader && recording_reader_has_more(intake->reader));
    return 0;
}

static int refuse_unknown(const struct intake *intake, struct error *error)
{
    const char *name = intake->options.name;
    if (!intake->head.size)
        return error_set(error, "%s is empty; check the command that wrote it", name);
    if (begins_with(&intake->head, "\xff\xfe") || begins_with(&intake->head, "\xfe\xff"))
        return error_set(error, "%s is UTF-16; convert it with: iconv -f UTF-16 -t UTF-8", name);

    error_set(error, "%s is not a kind of file that xctop reads; -i takes a .trace bundle", name);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        error_set(error, "%s%s %s", error->text, i + 1 < COUNT_OF(readers) ? "," : " or",
                  readers[i]->description);
    return -1;
}

/* A live recording may send little at first, and its magic is beyond doubt, so it need not wait. */
static int pick_reader(struct intake *intake, bool at_end, struct error *error)
{
    size_t mark = begins_with(&intake->head, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    const char *head = buffer_text(&intake->head) + mark;
    size_t size = intake->head.size - mark;
    size_t shown = size < READER_HEAD_SIZE ? size : READER_HEAD_SIZE;
    if (size < READER_HEAD_SIZE && !at_end && !recording_reader.recognises(head, shown))
        return 0;

    for (size_t i = 0; size && i < COUNT_OF(readers); i++) {
        if (readers[i]->recognises(head, shown)) {
            intake->type = readers[i];
            intake->reader = readers[i]->open(&intake->options);
            return feed_reader(intake, head, size, error);
        }
    }
    buffer_consume(&intake->head, mark);
    return refuse_unknown(intake, error);
}

static int feed_plain(struct intake *intake, const char *bytes, size_t size, struct error *error)
{
    if (intake->type)
        return size ? feed_reader(intake, bytes, size, error) : 0;
    buffer_add(&intake->head, bytes, size);
    return pick_reader(intake, false, error);
}

static int unpack_step(struct intake *intake, struct error *error)
{
    z_stream *gzip = &intake->gzip;
    uInt offered = gzip->avail_in;
    gzip->next_out = (Bytef *)intake->unpacked;
    gzip->avail_out = UNPACKED_STEP;
    int result = inflate(gzip, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        return error_set(error, "%s is a damaged gzip file (%s); copy or compress it again",
                         intake->options.name, gzip->msg ? gzip->msg : zError(result));

    size_t size = UNPACKED_STEP - gzip->avail_out;
    intake->member_ended = result == Z_STREAM_END;
    intake->packed_bytes += offered - gzip->avail_in;
    intake->unpacked_bytes += size;
    return feed_plain(intake, intake->unpacked, size, error);
}

static int feed_gzip(struct intake *intake, const char *bytes, size_t size, struct error *error)
{
    z_stream *gzip = &intake->gzip;
    gzip->next_in = (const Bytef *)bytes;
    gzip->avail_in = (uInt)size;
    while (gzip->avail_in || (!gzip->avail_out && !intake->member_ended)) {
        if (intake->member_ended && *gzip->next_in == 0) { /* padding, which gunzip allows too */
            gzip->next_in++;
            gzip->avail_in--;
            continue;
        }
        if (intake->member_ended)
            inflateReset(gzip);
        if (unpack_step(intake, error) < 0)
            return -1;
    }
    return 0;
}

static int pick_packing(struct intake *intake, struct error *error)
{
    const struct buffer *start = &intake->start;
    if (!begins_with(start, GZIP_MAGIC)) {
        intake->packing = PACKING_NONE;
        return feed_plain(intake, start->data, start->size, error);
    }
    if (inflateInit2(&intake->gzip, 16 + MAX_WBITS) != Z_OK)
        return error_set(error, "zlib cannot start: out of memory");
    intake->packing = PACKING_GZIP;
    intake->unpacked = xmalloc(UNPACKED_STEP);
    return feed_gzip(intake, start->data, start->size, error);
}

int intake_feed(struct intake *intake, const char *bytes, size_t size, struct error *error)
{
    if (intake->packing == PACKING_GZIP)
        return feed_gzip(intake, bytes, size, error);
    if (intake->packing == PACKING_NONE)
        return feed_plain(intake, bytes, size, error);
    buffer_add(&intake->start, bytes, size);
    return intake->start.size < strlen(GZIP_MAGIC) ? 0 : pick_packing(intake, error);
}

int intake_finish(struct intake *intake, struct error *error)
{
    if (intake->packing == PACKING_UNKNOWN && pick_packing(intake, error) < 0)
        return -1;
    /* A recording may be cut anywhere, and says itself what is missing. */
    if (intake->packing == PACKING_GZIP && !intake->member_ended &&
        intake->type != &recording_reader)
        return error_set(error, "%s is a gzip file that was cut short; copy or compress it again",
                         intake->options.name);
    if (!intake->type && pick_reader(intake, true, error) < 0)
        return -1;
    struct batch *batch = batch_new();
    return hand_on(intake, batch, intake->type->finish(intake->reader, batch, error));
}
