#include "collectors/symbols/address_cache.h"

#include <inttypes.h>
#include <stdlib.h>

/* A function, or a lone address that stands in for one. */
struct routine {
    struct binary *binary;
    uint64_t start;
    const char *name;
    const char *batch_name; /* the batch's copy, which its frames share */
    uint32_t batch_stamp;
};

enum {
    FEWEST_SLOTS = 256,
};

static void start_empty(struct places *places)
{
    places->slots = xcalloc(FEWEST_SLOTS, sizeof *places->slots);
    places->slot_count = FEWEST_SLOTS;
    places->count = 0;
    places->routines = interner_make(sizeof(struct routine), offsetof(struct routine, name));
}

void places_init(struct places *places, struct kernel *kernel, struct demangler *demangler)
{
    *places = (struct places){.kernel = kernel, .demangler = demangler};
    start_empty(places);
}

void places_begin_batch(struct places *places, struct batch *batch)
{
    places->batch = batch;
    if (++places->batch_stamp == 0)
        places->batch_stamp++;
}

static struct routine *routine_at(const struct places *places, uint32_t number)
{
    return (struct routine *)places->routines.records + number;
}

static bool is_kernel(const struct places *places, const struct binary *binary)
{
    return binary == &places->kernel->binary;
}

static bool find_function(struct places *places, const struct place *place, uint64_t *start)
{
    const struct binary *binary = place->binary;
    if (!binary || place->offset == OFFSET_UNKNOWN)
        return false;
    if (is_kernel(places, binary))
        return kernel_find(places->kernel, place->offset, start);
    return binary->functions && function_table_find(binary->functions, place->offset, start);
}

static const char *routine_name(struct places *places, const struct binary *binary, uint64_t start,
                                bool is_function)
{
    struct buffer *name = &places->scratch;
    if (is_kernel(places, binary))
        return is_function && kernel_name(places->kernel, start, name)
                   ? demangle(places->demangler, name->data)
                   : NAME_KERNEL;
    if (is_function && function_table_name(binary->functions, start, name))
        return demangle(places->demangler, name->data);
    if (!binary && start == OFFSET_UNKNOWN)
        return NAME_TRANSLATED;
    buffer_consume(name, name->size);
    if (binary)
        buffer_printf(name, "%s+", binary->image.name);
    buffer_printf(name, "0x%" PRIx64, start);
    return name->data;
}

static void grow(struct places *places)
{
    struct place *old = places->slots;
    size_t old_count = places->slot_count;
    places->slot_count *= 2;
    places->slots = xcalloc(places->slot_count, sizeof *places->slots);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].is_taken)
            *places_slot(places, old[i].binary, old[i].offset) = old[i];
    free(old);
}

struct place *places_add(struct places *places, struct binary *binary, uint64_t offset)
{
    if (++places->count * 3 > places->slot_count * 2)
        grow(places);
    struct place *place = places_slot(places, binary, offset);
    *place = (struct place){binary, offset, .is_taken = true};
    bool added;
    struct routine key = {binary, offset};
    place->in_function = find_function(places, place, &key.start);
    place->routine = interner_add(&places->routines, &key, &added);
    if (added) {
        const char *name = routine_name(places, binary, key.start, place->in_function);
        routine_at(places, place->routine)->name = arena_text(&places->names, name, strlen(name));
    }
    return place;
}

static uint32_t image_index(struct places *places, struct binary *binary)
{
    if (!binary)
        return IMAGE_NONE;
    if (binary->batch_stamp != places->batch_stamp) {
        binary->batch_stamp = places->batch_stamp;
        binary->batch_index = batch_add_image(places->batch, &binary->image);
        binary->used_ns = places->now_ns;
    }
    return binary->batch_index;
}

void places_define_frame(struct places *places, struct place *place)
{
    struct routine *routine = routine_at(places, place->routine);
    if (routine->batch_stamp != places->batch_stamp) {
        routine->batch_stamp = places->batch_stamp;
        routine->batch_name = batch_text(places->batch, routine->name);
    }
    struct batch_frame frame = {.image = image_index(places, place->binary),
                                .offset = place->offset};
    place->batch_stamp = places->batch_stamp;
    place->batch_index = batch_add_frame(places->batch, &frame);
    places->batch->frames[place->batch_index].name = routine->batch_name;
}

void places_release(struct places *places)
{
    free(places->slots);
    interner_release(&places->routines);
    arena_release(&places->names);
    buffer_release(&places->scratch);
}

void places_clear(struct places *places)
{
    places_release(places);
    start_empty(places);
}

size_t places_bytes(const struct places *places)
{
    return places->slot_count * sizeof *places->slots + interner_bytes(&places->routines) +
           places->names.bytes;
}
