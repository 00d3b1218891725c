#include "tests/unit/support/kdebug_stream.h"

#include <inttypes.h>
#include <string.h>

const struct kdebug_thread threads[] = {
    {IDLE, 1, "kernel_task"}, {MAIN, APP, "app"}, {WORKER, APP, "app"}, {OTHER, 60, "other"}, {0}};

struct test_stream stream;

int stream_begin(void **state)
{
    (void)state;
    memset(&stream, 0, sizeof stream);
    stream.time = 1000 * MS;
    stream.tid = MAIN;
    stream.options = (struct kperf_decoder_options){.timebase = {125, 3},
                                                    .is_arm = true,
                                                    .subject = PID_UNKNOWN,
                                                    .frame_ns = 16666666,
                                                    .is_frame_given = true};
    return 0;
}

int stream_end(void **state)
{
    (void)state;
    buffer_release(&stream.records);
    buffer_release(&stream.said);
    return 0;
}

void put(uint32_t id, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    struct kdebug_record record = {
        .time = stream.time, .args = {a, b, c, d}, .tid = stream.tid, .id = id, .cpu = stream.cpu};
    buffer_add(&stream.records, &record, sizeof record);
}

static void put_words(uint32_t id, const uint64_t *words, size_t count)
{
    for (size_t at = 0; at < count; at += 4) {
        uint64_t four[4] = {0};
        memcpy(four, words + at, (count - at < 4 ? count - at : 4) * sizeof *words);
        put(id, four[0], four[1], four[2], four[3]);
    }
}

void put_text(uint32_t id, size_t skip, uint64_t string_id, const char *text)
{
    uint64_t words[200] = {0x1f050000, string_id};
    memset((char *)words + skip, 0, 16);
    memcpy((char *)words + skip, text, strlen(text) + 1);
    size_t size = skip + strlen(text);
    for (size_t at = 0; at == 0 || at * 8 < size; at += 4)
        put_words(id | (at ? 0 : 1) | ((at + 4) * 8 >= size ? 2 : 0), words + at, 4);
}

void put_name(uint32_t id, const char *name)
{
    uint64_t words[4] = {0};
    memcpy(words, name, strnlen(name, sizeof words));
    put_words(id, words, 4);
}

void counted_tick(uint64_t instructions, uint64_t cycles, const uint64_t *kernel, size_t count)
{
    put(0x25000001, 0x100d, 1, 0, 1);
    put(0x25010004, stream.tid / 10, stream.tid, 0, 1);
    put(0x25020014, 0x4c, count, 0, 0);
    put_words(0x2502000c, kernel, count);
    if (cycles)
        put(0x25010044, instructions, cycles, 0, 0);
    put(0x25000002, 0x100d, 0, 0, 0);
}

void tick(const uint64_t *kernel, size_t count)
{
    counted_tick(0, 0, kernel, count);
}

void async_half(uint64_t flags, uint64_t index, uint64_t async, const uint64_t *words, size_t count)
{
    put(0x25000001, 9, 1, 0, 0);
    put(0x25020018, flags, count - async, index, async);
    put_words(0x25020010, words, count);
    put(0x25010004, stream.tid / 10, stream.tid, 0, 3);
    put(0x25000002, 9, 0, 0, 0);
}

void user_half(const uint64_t *words, size_t count)
{
    async_half(0x45, 0, 0, words, count);
}

void sample(const uint64_t *words, size_t count)
{
    tick(NO_WORDS);
    user_half(words, count);
}

void spawn(uint64_t tid, uint64_t unique_id, const char *name)
{
    put(0x07000004, tid, tid / 10, 0, unique_id);
    put_name(0x07010004, name);
}

void thread_gone(uint64_t tid)
{
    uint64_t running = stream.tid;
    stream.tid = IDLE;
    put(0x0700000c, tid, 0, 0, 0);
    stream.tid = running;
}

static void say_sample(struct buffer *out, const struct raw_sample_event *raw)
{
    buffer_printf(out, "%d/%" PRIu64 " cpu%d", raw->pid, raw->tid, raw->tick.cpu);
    for (size_t i = 0; i < (size_t)raw->kernel_depth + raw->user_depth; i++)
        buffer_printf(out, " %s%" PRIx64, i < raw->kernel_depth ? "k" : "", raw->addresses[i]);
    if (raw->link)
        buffer_printf(out, " link=%" PRIx64, raw->link);
    if (raw->translated)
        buffer_add_text(out, " translated");
    if (raw->is_truncated)
        buffer_add_text(out, " truncated");
    if (raw->tick.cycles)
        buffer_printf(out, " %u/%u", raw->tick.instructions, raw->tick.cycles);
    if (raw->tick.weight != NS_PER_MS)
        buffer_printf(out, " weight=%" PRIu64, raw->tick.weight);
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void say_event(struct buffer *out, const struct event *event)
{
    static const char *const kinds[] = {
        [EVENT_FACT] = "fact",          [EVENT_COVERED] = "covered",
        [EVENT_LOSS] = "loss",          [EVENT_MARKER] = "commit",
        [EVENT_FRAMES] = "frames",      [EVENT_NOTICE] = "notice",
        [EVENT_RAW_SAMPLE] = "sample",  [EVENT_PROCESS_NAME] = "name",
        [EVENT_THREAD_NAME] = "thread", [EVENT_FORK] = "fork",
        [EVENT_EXEC] = "exec",          [EVENT_THREAD_EXIT] = "gone",
        [EVENT_EXIT] = "exit",          [EVENT_MAP] = "map",
        [EVENT_UNMAP] = "unmap",
    };
    const struct mapping_event *map = &event->mapping;
    const struct task_event *task = &event->task;
    buffer_printf(out, "%s ", kinds[event->kind]);
    if (event->kind == EVENT_RAW_SAMPLE)
        say_sample(out, &event->raw);
    else if (event->kind == EVENT_MAP || event->kind == EVENT_UNMAP)
        buffer_printf(out, "%d kind%d %" PRIx64 " %" PRIu64 " %s %s", map->pid, map->kind,
                      map->start, map->inode, or_dash(map->id), or_dash(map->path));
    else if (event->kind == EVENT_FORK)
        buffer_printf(out, "%d %" PRIu64 " of %d", task->pid, task->tid, task->parent_pid);
    else if (event->kind == EVENT_PROCESS_NAME || event->kind == EVENT_THREAD_NAME ||
             event->kind == EVENT_EXEC || event->kind == EVENT_THREAD_EXIT ||
             event->kind == EVENT_EXIT)
        buffer_printf(out, "%d %" PRIu64 " %s", task->pid, task->tid, or_dash(task->name));
    else if (event->kind == EVENT_FACT)
        buffer_printf(out, "%d %s %" PRId64, event->fact.key, or_dash(event->fact.text),
                      event->fact.number);
    else if (event->kind == EVENT_NOTICE)
        buffer_add_text(out, event->notice);
    else
        buffer_printf(out, "%" PRId64 "+%" PRId64, event->time_ns / NS_PER_MS,
                      event->duration_ns / NS_PER_MS);
    buffer_add_text(out, "; ");
}

void say_batch(void *out, struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++)
        say_event(out, &batch->events[i]);
}

const char *decode(bool with_coverage)
{
    struct kperf_decoder *decoder = kperf_decoder_new(&stream.options);
    struct batch *batch = batch_new();
    kperf_decoder_weigh_kernel(decoder, stream.fixed, 7);
    kperf_decoder_take_thread_map(decoder, threads, COUNT_OF(threads), batch);
    size_t first = batch->event_count;
    kperf_decoder_feed(decoder, stream.records.data, stream.records.size / 64, batch);
    kperf_decoder_finish(decoder, batch);
    buffer_release(&stream.said);
    for (size_t i = first; i < batch->event_count; i++)
        if (with_coverage || batch->events[i].kind != EVENT_COVERED)
            say_event(&stream.said, &batch->events[i]);
    batch_free(batch);
    kperf_decoder_free(decoder);
    return buffer_text(&stream.said);
}
