#include "collectors/perf/decoder.h"

#include <stdlib.h>

#include "collectors/perf/records.h"
#include "collectors/symbols/binary.h"

struct pending_record {
    int64_t time_ns;
    size_t arrival; /* keeps the order of records with equal times */
    const struct perf_event_header *header;
    struct ring *ring;
};

static const struct record_stamp *stamp_of(const struct perf_event_header *header)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return &((const struct sample_record *)header)->stamp;
    return (const void *)((const char *)header + header->size - sizeof(struct record_stamp));
}

/* Pid 0 is an idle CPU, or a process outside our container. */
static bool is_wanted(const struct perf_decoder *decoder, int pid)
{
    return decoder->only_pid ? pid == decoder->only_pid : pid != 0;
}

static void copy_chain(const struct sample_record *record, struct batch *batch,
                       struct raw_sample_event *raw)
{
    uint64_t *addresses = arena_alloc(&batch->arena, record->depth * sizeof *addresses);
    raw->addresses = addresses;
    uint64_t context = 0;
    for (size_t i = 0; i < record->depth && i < STACK_DEPTH_LIMIT; i++) {
        uint64_t word = record->chain[i];
        if (word >= (uint64_t)PERF_CONTEXT_MAX) {
            /* Code without frame pointers can leave any word at all in the user's part. */
            if (context == (uint64_t)PERF_CONTEXT_USER)
                break;
            context = word;
        } else if (context == (uint64_t)PERF_CONTEXT_KERNEL) {
            addresses[raw->kernel_depth++] = word;
        } else if (context == (uint64_t)PERF_CONTEXT_USER) {
            addresses[raw->kernel_depth + raw->user_depth++] = word;
        }
    }
}

static void add_sample(struct perf_decoder *decoder, const struct sample_record *record, int cpu,
                       struct batch *batch)
{
    struct record_stamp stamp = record->stamp;
    if (!is_wanted(decoder, stamp.pid))
        return;
    if (decoder->may_have_duplicates && stamp.tid > 0 &&
        !perf_threads_accepts(&decoder->threads, stamp.tid, cpu, stamp.counter))
        return;
    struct raw_sample_event *raw = &batch_add(batch, EVENT_RAW_SAMPLE, stamp.time_ns, 0)->raw;
    raw->tick.weight = record->period < SAMPLE_WEIGHT_LIMIT ? record->period : SAMPLE_WEIGHT_LIMIT;
    raw->tick.count = 1;
    raw->tick.cpu = (int16_t)(cpu < CPU_LIMIT ? cpu : CPU_UNKNOWN);
    raw->pid = stamp.pid > 0 ? stamp.pid : PID_UNKNOWN;
    raw->tid = stamp.tid > 0 ? stamp.tid : 0;
    copy_chain(record, batch, raw);
}

static void add_mapping(const struct mmap_record *record, int64_t time_ns, struct batch *batch)
{
    struct mapping_event mapping = {
        .kind = MAPPING_ELF,
        .pid = record->pid,
        .start = record->start,
        .size = record->size,
        .file_offset = record->file_offset,
        .path = batch_text(batch, record->path),
    };
    if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        char id[ID_TEXT_SIZE];
        size_t size = record->build_id.size, room = sizeof record->build_id.bytes;
        id_to_text(record->build_id.bytes, size < room ? size : room, id);
        mapping.id = *id ? batch_text(batch, id) : NULL;
    } else {
        mapping.inode = record->file.inode;
    }
    batch_add(batch, EVENT_MAP, time_ns, 0)->mapping = mapping;
}

static void add_name(const struct comm_record *record, int64_t time_ns, struct batch *batch)
{
    struct task_event task = {
        .pid = record->pid, .tid = record->tid, .name = batch_text(batch, record->name)};
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        batch_add(batch, EVENT_EXEC, time_ns, 0)->task = task;
    batch_add(batch, EVENT_THREAD_NAME, time_ns, 0)->task = task;
}

static void add_fork(struct perf_decoder *decoder, const struct task_record *record,
                     int64_t time_ns, struct batch *batch)
{
    perf_threads_add(&decoder->threads, record->tid);
    if (record->pid == record->tid)
        batch_add(batch, EVENT_FORK, time_ns, 0)->task = (struct task_event){
            .pid = record->pid, .parent_pid = record->parent_pid, .tid = record->tid};
}

static void add_record(struct perf_decoder *decoder, const struct pending_record *pending,
                       struct batch *batch)
{
    const void *record = pending->header;
    const struct task_record *task = record;
    int64_t time_ns = pending->time_ns;
    int64_t before_ns = pending->ring->last_record_ns;
    pending->ring->last_record_ns = time_ns;

    switch (pending->header->type) {
    case PERF_RECORD_SAMPLE:
        add_sample(decoder, record, pending->ring->cpu, batch);
        break;
    case PERF_RECORD_MMAP2:
        if (is_wanted(decoder, ((const struct mmap_record *)record)->pid))
            add_mapping(record, time_ns, batch);
        break;
    case PERF_RECORD_COMM:
        if (is_wanted(decoder, ((const struct comm_record *)record)->pid))
            add_name(record, time_ns, batch);
        break;
    case PERF_RECORD_FORK:
        if (is_wanted(decoder, task->pid) && task->tid > 0)
            add_fork(decoder, task, time_ns, batch);
        break;
    case PERF_RECORD_EXIT:
        if (is_wanted(decoder, task->pid) && task->tid > 0)
            perf_threads_note_exit(&decoder->threads, task->pid, task->tid);
        break;
    case PERF_RECORD_LOST:
        batch_add(batch, EVENT_LOSS, before_ns, time_ns - before_ns);
        break;
    case PERF_RECORD_THROTTLE:
        if (is_wanted(decoder, stamp_of(record)->pid))
            batch_add(batch, EVENT_LOSS, time_ns, 0);
        break;
    default:
        break;
    }
}

static int compare_pending(const void *first, const void *second)
{
    const struct pending_record *a = first, *b = second;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->arrival < b->arrival ? -1 : 1;
}

/* Appends to the `count` pending records, and returns how many there are then. */
static size_t collect(struct perf_decoder *decoder, size_t count, struct ring *ring,
                      int64_t until_ns)
{
    ring_begin(ring);
    const struct perf_event_header *header;
    while ((header = ring_peek(ring)) && stamp_of(header)->time_ns < until_ns) {
        decoder->pending = xreserve(decoder->pending, &decoder->pending_capacity, count + 1,
                                    sizeof *decoder->pending);
        decoder->pending[count] =
            (struct pending_record){stamp_of(header)->time_ns, count, header, ring};
        count++;
        ring_skip(ring, header);
    }
    return count;
}

void perf_decoder_drain(struct perf_decoder *decoder, struct ring *rings, size_t ring_count,
                        int64_t until_ns, struct batch *batch)
{
    size_t count = 0;
    for (size_t i = 0; i < ring_count; i++)
        count = collect(decoder, count, &rings[i], until_ns);
    if (count > 1)
        qsort(decoder->pending, count, sizeof *decoder->pending, compare_pending);
    for (size_t i = 0; i < count; i++)
        add_record(decoder, &decoder->pending[i], batch);
    for (size_t i = 0; i < ring_count; i++)
        ring_end(&rings[i]);
}

void perf_decoder_release(struct perf_decoder *decoder)
{
    perf_threads_release(&decoder->threads);
    free(decoder->pending);
}
