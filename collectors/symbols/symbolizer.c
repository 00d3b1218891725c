#include "collectors/symbols/symbolizer.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/symbols/address_cache.h"
#include "collectors/symbols/image_cache.h"
#include "core/base/text.h"

enum {
    DEFAULT_BUDGET = 16 << 20,
    RECENT_RANGE_COUNT = 2048,
    RECENT_RANGE_GRAIN = 1 << 17, /* addresses this close together share a slot */
};

#define TRIM_INTERVAL_NS NS_PER_S

/* An entry of a direct-mapped cache in front of image_cache_locate(). */
struct recent_range {
    struct image_range range;
    uint32_t generation; /* of the process */
};

struct symbolizer {
    const struct request *request;
    size_t budget;
    struct tasks tasks;
    struct image_cache images;
    struct kernel kernel;
    struct address_cache address_cache;
    struct demangler *demangler;
    int64_t trimmed_ns;
    struct recent_range recent_ranges[RECENT_RANGE_COUNT];
};

struct symbolizer *symbolizer_new(const struct request *request)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->request = request;
    symbolizer->budget =
        request->symbol_budget_bytes ? request->symbol_budget_bytes : DEFAULT_BUDGET;
    symbolizer->tasks.xnu = request->xnu;
    symbolizer->images.request = request;
    symbolizer->demangler = demangler_new(request);
    kernel_init(&symbolizer->kernel, request);
    address_cache_init(&symbolizer->address_cache, &symbolizer->kernel, symbolizer->demangler);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    address_cache_release(&symbolizer->address_cache);
    kernel_release(&symbolizer->kernel);
    image_cache_release(&symbolizer->images);
    tasks_release(&symbolizer->tasks);
    demangler_free(symbolizer->demangler);
    free(symbolizer);
}

static struct cached_address *locate_user_address(struct symbolizer *symbolizer,
                                                  struct process *process, uint64_t address,
                                                  struct recent_range *recent)
{
    struct image_range range = image_cache_locate(&symbolizer->images, process, address);
    if ((!image_range_holds(&range, address) || range.is_guess) &&
        tasks_rescan(&symbolizer->tasks, process))
        range = image_cache_locate(&symbolizer->images, process, address);
    if (!image_range_holds(&range, address))
        return address_cache_get(&symbolizer->address_cache, NULL, address);
    if (!range.is_guess)
        *recent = (struct recent_range){range, process->generation};
    return address_cache_get(&symbolizer->address_cache, range.binary, address - range.bias);
}

static inline struct cached_address *user_address(struct symbolizer *symbolizer,
                                                  struct process *process, uint64_t address)
{
    uint64_t slot =
        (address / RECENT_RANGE_GRAIN + hash_pair(process->generation, 0)) % RECENT_RANGE_COUNT;
    struct recent_range *recent = &symbolizer->recent_ranges[slot];
    if (recent->generation != process->generation || !image_range_holds(&recent->range, address))
        return locate_user_address(symbolizer, process, address, recent);
    return address_cache_get(&symbolizer->address_cache, recent->range.binary,
                             address - recent->range.bias);
}

/* A call may be a function's last instruction, so a return address is looked up a byte early. */
static uint64_t inside_instruction(const uint64_t *addresses, size_t index)
{
    return addresses[index] - (index > 0 && addresses[index] > 0);
}

static uint32_t *add_kernel_frames(struct symbolizer *symbolizer,
                                   const struct raw_sample_event *raw, uint32_t *next)
{
    struct address_cache *cache = &symbolizer->address_cache;
    struct binary *kernel = &symbolizer->kernel.binary;
    bool after_unnamed = false;
    for (size_t i = 0; i < raw->kernel_depth; i++) {
        struct cached_address *entry =
            address_cache_get(cache, kernel, inside_instruction(raw->addresses, i));
        bool unnamed = !entry->in_function;
        if (!unnamed)
            *next++ = address_cache_frame(cache, entry);
        else if (!after_unnamed)
            *next++ = address_cache_frame(cache, address_cache_get(cache, kernel, OFFSET_UNKNOWN));
        after_unnamed = unnamed;
    }
    return next;
}

/*
 * A leaf that has made no frame leaves its caller out of the chain of frame pointers. kperf adds
 * the word that would then name that caller: the link register on arm64, and the top of the stack
 * on x86_64. At other times the word repeats the chain, points into the leaf, or is no address.
 */
static uint32_t *add_skipped_caller(struct symbolizer *symbolizer, struct process *process,
                                    const struct raw_sample_event *raw, struct cached_address leaf,
                                    uint32_t *next)
{
    const uint64_t *addresses = raw->addresses + raw->kernel_depth;
    if (!raw->link || !leaf.in_function || (raw->user_depth > 1 && raw->link == addresses[1]))
        return next;
    /* Any value can be on top of an x86_64 stack, except in the stubs of system calls. */
    const struct image *image = &leaf.binary->image;
    if (!image->arch || (strncmp(image->arch, "arm64", 5) != 0 &&
                         strcmp(image->name, "libsystem_kernel.dylib") != 0))
        return next;
    struct cached_address *caller = user_address(symbolizer, process, raw->link - 1);
    if (caller->in_function && caller->routine != leaf.routine)
        *next++ = address_cache_frame(&symbolizer->address_cache, caller);
    return next;
}

static uint32_t *add_user_frames(struct symbolizer *symbolizer, struct process *process,
                                 const struct raw_sample_event *raw, uint32_t *next)
{
    struct address_cache *cache = &symbolizer->address_cache;
    const uint64_t *addresses = raw->addresses + raw->kernel_depth;
    /* Under Rosetta the callers are in the real images, but the pc is in the code made of them. */
    struct cached_address *leaf = raw->translated || process->is_translated
                                      ? address_cache_get(cache, NULL, OFFSET_UNKNOWN)
                                      : user_address(symbolizer, process, addresses[0]);
    *next++ = address_cache_frame(cache, leaf);
    next = add_skipped_caller(symbolizer, process, raw, *leaf, next);
    for (size_t i = 1; i < raw->user_depth; i++)
        *next++ = address_cache_frame(
            cache, user_address(symbolizer, process, inside_instruction(addresses, i)));
    return next;
}

/* Other threads run on for a moment after an exec, in images that have been forgotten. */
static uint32_t *add_bare_frames(struct symbolizer *symbolizer, const struct raw_sample_event *raw,
                                 uint32_t *next)
{
    struct address_cache *cache = &symbolizer->address_cache;
    const uint64_t *addresses = raw->addresses + raw->kernel_depth;
    for (size_t i = 0; i < raw->user_depth; i++)
        *next++ = address_cache_frame(
            cache, address_cache_get(cache, NULL, inside_instruction(addresses, i)));
    return next;
}

static uint32_t thread_index(struct symbolizer *symbolizer, struct batch *batch,
                             struct process *process, uint64_t tid)
{
    struct task_thread *thread = tasks_sampled_thread(&symbolizer->tasks, process, tid);
    if (thread->batch_stamp != symbolizer->address_cache.batch_stamp ||
        thread->generation != process->generation) {
        thread->batch_stamp = symbolizer->address_cache.batch_stamp;
        thread->generation = process->generation;
        thread->batch_index =
            batch_add_thread(batch, &(struct thread){.pid = process->pid,
                                                     .tid = tid,
                                                     .process_name = process->name,
                                                     .name = thread->name,
                                                     .is_main = tid && tid == process->main_tid});
    }
    return thread->batch_index;
}

static void name_sample(struct symbolizer *symbolizer, struct batch *batch, struct event *event)
{
    const struct raw_sample_event raw = event->raw;
    struct process *process = tasks_sampled_process(&symbolizer->tasks, raw.pid, raw.tid);
    uint32_t *frames =
        arena_alloc(&batch->arena, (raw.kernel_depth + raw.user_depth + 1) * sizeof *frames);
    uint32_t *end = add_kernel_frames(symbolizer, &raw, frames);
    if (raw.tid < process->exec_tid)
        end = add_bare_frames(symbolizer, &raw, end);
    else if (raw.user_depth > 0)
        end = add_user_frames(symbolizer, process, &raw, end);
    uint32_t depth =
        end - frames < STACK_DEPTH_LIMIT ? (uint32_t)(end - frames) : STACK_DEPTH_LIMIT;
    event->kind = raw.state ? EVENT_STATE : EVENT_SAMPLE;
    event->sample =
        (struct sample_event){.tick = raw.tick,
                              .thread = thread_index(symbolizer, batch, process, raw.tid),
                              .depth = depth,
                              .frames = frames,
                              .state = raw.state};
}

static bool is_unnamed(const struct batch_frame *frame, const struct image *image)
{
    return text_starts_with(frame->name, "0x") ||
           (text_starts_with(frame->name, image->name) &&
            text_starts_with(frame->name + strlen(image->name), "+0x"));
}

/* xctrace and sample leave an address where they found no symbols, but a dSYM may be available now.
 */
static void name_unsymbolized(struct symbolizer *symbolizer, struct batch *batch)
{
    struct buffer name = {0};
    for (size_t i = 0; i < batch->frame_count; i++) {
        struct batch_frame *frame = &batch->frames[i];
        if (frame->image == IMAGE_NONE || !is_unnamed(frame, &batch->images[frame->image]))
            continue;
        const struct symtab *symtab =
            image_cache_symtab(&symbolizer->images, &batch->images[frame->image]);
        uint64_t start;
        if (symtab && symtab_find(symtab, frame->offset, &start) &&
            symtab_name(symtab, start, &name))
            frame->name = batch_text(batch, name.data);
    }
    buffer_release(&name);
}

static void demangle_frames(struct symbolizer *symbolizer, struct batch *batch)
{
    for (size_t i = 0; i < batch->frame_count; i++) {
        const char *name = demangle(symbolizer->demangler, batch->frames[i].name);
        if (name != batch->frames[i].name)
            batch->frames[i].name = batch_text(batch, name);
    }
}

static void set_origin(struct symbolizer *symbolizer, enum address_origin origin)
{
    symbolizer->images.origin = symbolizer->kernel.origin = origin;
    if (origin == ADDRESSES_DARWIN && symbolizer->request->xnu)
        symbolizer->tasks.process_info = &libproc_process_info;
    else
        symbolizer->tasks.process_info = origin == ADDRESSES_LINUX ? &procfs_process_info : NULL;
}

static bool is_for_symbolizer(const struct event *event)
{
    switch (event->kind) {
    case RAW_EVENT_KINDS:
        return true;
    case EVENT_FACT:
    case EVENT_SAMPLE:
    case EVENT_STATE:
    case EVENT_FORGOTTEN:
    case EVENT_COVERED:
    case EVENT_LOSS:
    case EVENT_CORE:
    case EVENT_SYSTEM:
    case EVENT_MARKER:
    case EVENT_FRAMES:
    case EVENT_ANCHORED:
    case EVENT_NOTICE:
        break;
    }
    return false;
}

static bool is_cached_image(struct symbolizer *symbolizer, const struct event *event)
{
    if (event->kind != EVENT_MAP)
        return false;
    const struct process *process =
        map_get_pointer(&symbolizer->tasks.processes, (uint32_t)event->mapping.pid);
    return process && image_cache_has_cached(&symbolizer->images, process, &event->mapping);
}

static void follow_events(struct symbolizer *symbolizer, struct batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->event_count; i++) {
        struct event *event = &batch->events[i];
        /* Only these batches say where they are from; a monitor's come in between. */
        if (is_for_symbolizer(event))
            set_origin(symbolizer, batch->origin);
        if ((is_for_symbolizer(event) || event->kind == EVENT_SAMPLE) &&
            event->time_ns > symbolizer->tasks.now_ns)
            symbolizer->tasks.now_ns = symbolizer->images.now_ns =
                symbolizer->address_cache.now_ns = event->time_ns;
        if (event->kind == EVENT_RAW_SAMPLE || event->kind == EVENT_RAW_STATE)
            name_sample(symbolizer, batch, event);
        else if (!is_cached_image(symbolizer, event))
            tasks_follow(&symbolizer->tasks, event);
        if (!is_for_symbolizer(event))
            batch->events[kept++] = *event;
    }
    batch->event_count = kept;
}

/* Addresses may take three eighths of the budget, tasks a quarter, and symbol tables the rest. */
static void trim(struct symbolizer *symbolizer)
{
    size_t for_addresses = symbolizer->budget / 8 * 3;
    if (address_cache_bytes(&symbolizer->address_cache) > for_addresses)
        address_cache_clear(&symbolizer->address_cache);
    if (symbolizer->tasks.now_ns - symbolizer->trimmed_ns < TRIM_INTERVAL_NS)
        return;
    symbolizer->trimmed_ns = symbolizer->tasks.now_ns;
    tasks_trim(&symbolizer->tasks, symbolizer->budget / 4);
    size_t taken = sizeof *symbolizer + for_addresses + tasks_bytes(&symbolizer->tasks) +
                   kernel_bytes(&symbolizer->kernel);
    if (image_cache_trim(&symbolizer->images, &symbolizer->tasks,
                         taken < symbolizer->budget ? symbolizer->budget - taken : 0)) {
        address_cache_clear(&symbolizer->address_cache);
        memset(symbolizer->recent_ranges, 0, sizeof symbolizer->recent_ranges);
    }
}

void symbolizer_name_batch(struct symbolizer *symbolizer, struct batch *batch)
{
    const struct request *request = symbolizer->request;
    if (!request->keep_mangled || request->dsyms.count)
        name_unsymbolized(symbolizer, batch);
    if (!request->keep_mangled)
        demangle_frames(symbolizer, batch);
    if (kernel_gains_names(&symbolizer->kernel, batch))
        address_cache_clear(&symbolizer->address_cache);
    address_cache_begin_batch(&symbolizer->address_cache, batch);
    follow_events(symbolizer, batch);
    if (symbolizer->images.notice.size > 0)
        batch_add_notice(batch, "%s", symbolizer->images.notice.data);
    buffer_release(&symbolizer->images.notice);
    trim(symbolizer);
}

size_t symbolizer_bytes(const struct symbolizer *symbolizer)
{
    return sizeof *symbolizer + address_cache_bytes(&symbolizer->address_cache) +
           tasks_bytes(&symbolizer->tasks) + kernel_bytes(&symbolizer->kernel) +
           image_cache_bytes(&symbolizer->images);
}
