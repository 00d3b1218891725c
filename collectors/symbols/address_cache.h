/*
 * The places in code that samples have shown, each named once, and defined once in each batch.
 * It is only a cache: it may be emptied between any two batches.
 */
#pragma once

#include "collectors/symbols/demangle.h"
#include "collectors/symbols/kernel.h"
#include "core/base/hash.h"
#include "core/base/interner.h"

#define NAME_TRANSLATED "[translated]"

struct place {
    struct binary *binary; /* NULL outside any known image */
    uint64_t offset;
    uint32_t routine; /* equal for the places of one function */
    bool in_function; /* else the routine is this place alone */
    bool is_taken;
    uint32_t batch_stamp, batch_index;
};

struct places {
    /* An open hash table of the records themselves, so that a frame costs one cache miss. */
    struct place *slots;
    size_t slot_count, count;

    struct interner routines;
    struct arena names;
    struct buffer scratch;
    struct kernel *kernel;
    struct demangler *demangler;

    struct batch *batch;
    uint32_t batch_stamp; /* never 0 */
    int64_t now_ns;       /* the caller keeps this up to date */
};

/* It borrows both. */
void places_init(struct places *places, struct kernel *kernel, struct demangler *demangler);

/* From here on, frames are defined in this batch. */
void places_begin_batch(struct places *places, struct batch *batch);

/* The slow halves of the two below. */
struct place *places_add(struct places *places, struct binary *binary, uint64_t offset);
void places_define_frame(struct places *places, struct place *place);

static inline struct place *places_slot(const struct places *places, const struct binary *binary,
                                        uint64_t offset)
{
    size_t mask = places->slot_count - 1, at = hash_pair((uintptr_t)binary, offset) & mask;
    while (places->slots[at].is_taken &&
           (places->slots[at].offset != offset || places->slots[at].binary != binary))
        at = (at + 1) & mask;
    return &places->slots[at];
}

/*
 * Valid until the next call. Without a binary the offset is an address. OFFSET_UNKNOWN stands for
 * [kernel] in the kernel, and for [translated] in no binary.
 */
static inline struct place *places_get(struct places *places, struct binary *binary,
                                       uint64_t offset)
{
    struct place *place = places_slot(places, binary, offset);
    return place->is_taken ? place : places_add(places, binary, offset);
}

/* The index of a place's frame in the batch. */
static inline uint32_t places_frame(struct places *places, struct place *place)
{
    if (place->batch_stamp != places->batch_stamp)
        places_define_frame(places, place);
    return place->batch_index;
}

void places_clear(struct places *places);
size_t places_bytes(const struct places *places);
void places_release(struct places *places);
