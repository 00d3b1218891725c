#include "collectors/symbols/symbolizer.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/symbols/address_cache.h"
#include "collectors/symbols/binding.h"
#include "core/base/text.h"

enum {
    DEFAULT_BUDGET = 16 << 20,
    SHORTCUT_COUNT = 2048,
    SHORTCUT_GRAIN = 1 << 17, /* addresses this close together look for the same shortcut */
};

#define TRIM_INTERVAL_NS NS_PER_S

/* A span that was used lately. A newcomer takes the place of whatever has its slot. */
struct shortcut {
    struct span span;
    uint32_t layout; /* of the process */
};

struct namer {
    const struct request *request;
    size_t budget;
    struct tasks tasks;
    struct library library;
    struct kernel kernel;
    struct places places;
    struct demangler *demangler;
    int64_t trimmed_ns;
    struct shortcut shortcuts[SHORTCUT_COUNT];
};

struct namer *namer_new(const struct request *request)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->request = request;
    namer->budget = request->symbol_budget_bytes ? request->symbol_budget_bytes : DEFAULT_BUDGET;
    namer->tasks.xnu = request->xnu;
    namer->library.request = request;
    namer->demangler = demangler_new(request);
    kernel_init(&namer->kernel, request);
    places_init(&namer->places, &namer->kernel, namer->demangler);
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    places_release(&namer->places);
    kernel_release(&namer->kernel);
    library_release(&namer->library);
    tasks_release(&namer->tasks);
    demangler_free(namer->demangler);
    free(namer);
}

static struct place *find_user_place(struct namer *namer, struct process *process, uint64_t address,
                                     struct shortcut *shortcut)
{
    struct span span = library_locate(&namer->library, process, address);
    if ((!span_holds(&span, address) || span.is_guess) && tasks_rescan(&namer->tasks, process))
        span = library_locate(&namer->library, process, address);
    if (!span_holds(&span, address))
        return places_get(&namer->places, NULL, address);
    if (!span.is_guess)
        *shortcut = (struct shortcut){span, process->layout};
    return places_get(&namer->places, span.binary, address - span.bias);
}

static inline struct place *user_place(struct namer *namer, struct process *process,
                                       uint64_t address)
{
    uint64_t slot = (address / SHORTCUT_GRAIN + hash_pair(process->layout, 0)) % SHORTCUT_COUNT;
    struct shortcut *shortcut = &namer->shortcuts[slot];
    if (shortcut->layout != process->layout || !span_holds(&shortcut->span, address))
        return find_user_place(namer, process, address, shortcut);
    return places_get(&namer->places, shortcut->span.binary, address - shortcut->span.bias);
}

/* A call may be a function's last instruction, so a return address is looked up a byte early. */
static uint64_t inside_instruction(const uint64_t *addresses, size_t index)
{
    return addresses[index] - (index > 0 && addresses[index] > 0);
}

static uint32_t *add_kernel_frames(struct namer *namer, const struct raw_sample_event *raw,
                                   uint32_t *next)
{
    struct places *places = &namer->places;
    struct binary *kernel = &namer->kernel.binary;
    bool after_unnamed = false;
    for (size_t i = 0; i < raw->kernel_depth; i++) {
        struct place *place = places_get(places, kernel, inside_instruction(raw->addresses, i));
        bool unnamed = !place->in_function;
        if (!unnamed)
            *next++ = places_frame(places, place);
        else if (!after_unnamed)
            *next++ = places_frame(places, places_get(places, kernel, OFFSET_UNKNOWN));
        after_unnamed = unnamed;
    }
    return next;
}

/*
 * A leaf that has made no frame leaves its caller out of the chain of frame pointers. kperf adds
 * the word that would then name that caller: the link register on arm64, and the top of the stack
 * on x86_64. At other times the word repeats the chain, points into the leaf, or is no address.
 */
static uint32_t *add_skipped_caller(struct namer *namer, struct process *process,
                                    const struct raw_sample_event *raw, struct place leaf,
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
    struct place *caller = user_place(namer, process, raw->link - 1);
    if (caller->in_function && caller->routine != leaf.routine)
        *next++ = places_frame(&namer->places, caller);
    return next;
}

static uint32_t *add_user_frames(struct namer *namer, struct process *process,
                                 const struct raw_sample_event *raw, uint32_t *next)
{
    struct places *places = &namer->places;
    const uint64_t *addresses = raw->addresses + raw->kernel_depth;
    /* Under Rosetta the callers are in the real images, but the pc is in the code made of them. */
    struct place *leaf = raw->translated || process->is_translated
                             ? places_get(places, NULL, OFFSET_UNKNOWN)
                             : user_place(namer, process, addresses[0]);
    *next++ = places_frame(places, leaf);
    next = add_skipped_caller(namer, process, raw, *leaf, next);
    for (size_t i = 1; i < raw->user_depth; i++)
        *next++ =
            places_frame(places, user_place(namer, process, inside_instruction(addresses, i)));
    return next;
}

/* Other threads run on for a moment after an exec, in images that have been forgotten. */
static uint32_t *add_bare_frames(struct namer *namer, const struct raw_sample_event *raw,
                                 uint32_t *next)
{
    struct places *places = &namer->places;
    const uint64_t *addresses = raw->addresses + raw->kernel_depth;
    for (size_t i = 0; i < raw->user_depth; i++)
        *next++ = places_frame(places, places_get(places, NULL, inside_instruction(addresses, i)));
    return next;
}

static uint32_t thread_index(struct namer *namer, struct batch *batch, struct process *process,
                             uint64_t tid)
{
    struct task_thread *thread = tasks_sampled_thread(&namer->tasks, process, tid);
    if (thread->batch_stamp != namer->places.batch_stamp || thread->layout != process->layout) {
        thread->batch_stamp = namer->places.batch_stamp;
        thread->layout = process->layout;
        thread->batch_index =
            batch_add_thread(batch, &(struct thread){process->pid, tid, process->name, thread->name,
                                                     tid && tid == process->main_tid});
    }
    return thread->batch_index;
}

static void name_sample(struct namer *namer, struct batch *batch, struct event *event)
{
    const struct raw_sample_event raw = event->raw;
    struct process *process = tasks_sampled_process(&namer->tasks, raw.pid, raw.tid);
    uint32_t *frames =
        arena_alloc(&batch->arena, (raw.kernel_depth + raw.user_depth + 1) * sizeof *frames);
    uint32_t *end = add_kernel_frames(namer, &raw, frames);
    if (raw.tid < process->exec_tid)
        end = add_bare_frames(namer, &raw, end);
    else if (raw.user_depth > 0)
        end = add_user_frames(namer, process, &raw, end);
    uint32_t depth =
        end - frames < STACK_DEPTH_LIMIT ? (uint32_t)(end - frames) : STACK_DEPTH_LIMIT;
    event->kind = EVENT_SAMPLE;
    event->sample = (struct sample_event){raw.tick, thread_index(namer, batch, process, raw.tid),
                                          depth, frames};
}

/* xctrace leaves an address where it found no symbols, but a dSYM may be at hand now. */
static void name_leftovers(struct namer *namer, struct batch *batch)
{
    struct buffer name = {0};
    for (size_t i = 0; i < batch->frame_count; i++) {
        struct batch_frame *frame = &batch->frames[i];
        if (frame->image == IMAGE_NONE || !text_starts_with(frame->name, "0x"))
            continue;
        const struct function_table *functions =
            functions_of_image(&namer->library, &batch->images[frame->image]);
        uint64_t start;
        if (functions && function_table_find(functions, frame->offset, &start) &&
            function_table_name(functions, start, &name))
            frame->name = batch_text(batch, name.data);
    }
    buffer_release(&name);
}

static void demangle_frames(struct namer *namer, struct batch *batch)
{
    for (size_t i = 0; i < batch->frame_count; i++) {
        const char *name = demangle(namer->demangler, batch->frames[i].name);
        if (name != batch->frames[i].name)
            batch->frames[i].name = batch_text(batch, name);
    }
}

static void set_origin(struct namer *namer, enum address_origin origin)
{
    namer->library.origin = namer->kernel.origin = origin;
    if (origin == ADDRESSES_DARWIN && namer->request->xnu)
        namer->tasks.inspector = &libproc_inspector;
    else
        namer->tasks.inspector = origin == ADDRESSES_LINUX ? &procfs_inspector : NULL;
}

static bool is_for_namer(const struct event *event)
{
    return event->kind >= EVENT_RAW_SAMPLE;
}

static bool is_cached_image(struct namer *namer, const struct event *event)
{
    if (event->kind != EVENT_MAP)
        return false;
    const struct process *process =
        map_get_pointer(&namer->tasks.processes, (uint32_t)event->mapping.pid);
    return process && library_has_cached(&namer->library, process, &event->mapping);
}

static void follow_events(struct namer *namer, struct batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->event_count; i++) {
        struct event *event = &batch->events[i];
        /* Only these batches say where they are from; a monitor's come in between. */
        if (is_for_namer(event))
            set_origin(namer, batch->origin);
        if ((is_for_namer(event) || event->kind == EVENT_SAMPLE) &&
            event->time_ns > namer->tasks.now_ns)
            namer->tasks.now_ns = namer->library.now_ns = namer->places.now_ns = event->time_ns;
        if (event->kind == EVENT_RAW_SAMPLE)
            name_sample(namer, batch, event);
        else if (!is_cached_image(namer, event))
            tasks_follow(&namer->tasks, event);
        if (!is_for_namer(event))
            batch->events[kept++] = *event;
    }
    batch->event_count = kept;
}

/* Places may take three eighths of the budget, tasks a quarter, and symbol tables the rest. */
static void trim(struct namer *namer)
{
    size_t for_places = namer->budget / 8 * 3;
    if (places_bytes(&namer->places) > for_places)
        places_clear(&namer->places);
    if (namer->tasks.now_ns - namer->trimmed_ns < TRIM_INTERVAL_NS)
        return;
    namer->trimmed_ns = namer->tasks.now_ns;
    tasks_trim(&namer->tasks, namer->budget / 4);
    size_t taken =
        sizeof *namer + for_places + tasks_bytes(&namer->tasks) + kernel_bytes(&namer->kernel);
    if (library_trim(&namer->library, &namer->tasks,
                     taken < namer->budget ? namer->budget - taken : 0)) {
        places_clear(&namer->places);
        memset(namer->shortcuts, 0, sizeof namer->shortcuts);
    }
}

void namer_name(struct namer *namer, struct batch *batch)
{
    if (!namer->request->keep_mangled) {
        name_leftovers(namer, batch);
        demangle_frames(namer, batch);
    }
    if (kernel_gains_names(&namer->kernel, batch))
        places_clear(&namer->places);
    places_begin_batch(&namer->places, batch);
    follow_events(namer, batch);
    if (namer->library.notice.size > 0)
        batch_add_notice(batch, "%s", namer->library.notice.data);
    buffer_release(&namer->library.notice);
    trim(namer);
}

size_t namer_bytes(const struct namer *namer)
{
    return sizeof *namer + places_bytes(&namer->places) + tasks_bytes(&namer->tasks) +
           kernel_bytes(&namer->kernel) + library_bytes(&namer->library);
}
