#include "collectors/xctrace/xml/stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

uint32_t stacks_add_frame(struct export_stacks *stacks, const struct export_frame *frame)
{
    stacks->frames =
        xreserve(stacks->frames, &stacks->frame_capacity, stacks->frame_count + 1, sizeof *frame);
    stacks->frames[stacks->frame_count] = *frame;
    return (uint32_t)stacks->frame_count++;
}

uint32_t stacks_bare_frame(struct export_stacks *stacks, uint64_t address)
{
    uint64_t known = map_get(&stacks->bare_frames, address);
    if (known)
        return (uint32_t)(known - 1);
    uint32_t frame = stacks_add_frame(stacks, &(struct export_frame){.address = address});
    map_put(&stacks->bare_frames, address, (uint64_t)frame + 1);
    return frame;
}

struct export_stack *stacks_add(struct export_stacks *stacks, const uint32_t *frames, size_t depth)
{
    struct export_stack *stack =
        arena_alloc(&stacks->arena, sizeof *stack + depth * sizeof *frames);
    *stack = (struct export_stack){.depth = (uint32_t)depth};
    if (depth)
        memcpy(stack->frames, frames, depth * sizeof *frames);
    return stack;
}

static uint32_t place_binary(struct export_stacks *stacks, struct export_binary *binary,
                             struct batch *batch)
{
    if (binary->placement.batch != stacks->batch)
        binary->placement =
            (struct placement){stacks->batch, batch_add_image(batch, &binary->image)};
    return binary->placement.index;
}

/*
 * A frame without a symbol is named by its address, or by its function's. That differs from one
 * launch to the next, and its offset in the image does not. NULL for any other frame.
 */
static char *name_by_offset(const struct export_frame *frame)
{
    const struct export_binary *binary = frame->binary;
    uint64_t address = frame->address;
    if (frame->name) {
        if (!text_starts_with(frame->name, "0x"))
            return NULL;
        char *end;
        address = strtoull(frame->name, &end, 16);
        if (*end)
            return NULL;
    }
    if (!binary || !binary->load_address || address < binary->load_address)
        return NULL;
    return xasprintf("%s+0x%" PRIx64, binary->image.name, address - binary->load_address);
}

static uint32_t copy_frame(struct export_stacks *stacks, const struct export_frame *frame,
                           struct batch *batch)
{
    struct batch_frame copy = {.name = frame->name,
                               .image = IMAGE_NONE,
                               .line = frame->line,
                               .file = frame->file,
                               .offset = OFFSET_UNKNOWN,
                               .is_inlined = frame->is_inlined};
    if (frame->binary) {
        uint64_t start = frame->binary->load_address;
        copy.image = place_binary(stacks, frame->binary, batch);
        if (start && frame->address >= start)
            copy.offset = frame->address - start;
    } else if (is_kernel_address(frame->address)) {
        stacks->kernel.image = (struct image){.name = "kernel", .owner = CODE_KERNEL};
        copy.image = place_binary(stacks, &stacks->kernel, batch);
        copy.name = copy.name ? copy.name : NAME_KERNEL;
    } else if (frame->address) {
        copy.offset = frame->address;
    }

    char address[sizeof "0x0123456789abcdef"];
    if (!copy.name) {
        snprintf(address, sizeof address, "0x%" PRIx64, frame->address);
        copy.name = address;
    }
    char *by_offset = stacks->keeps_addresses ? NULL : name_by_offset(frame);
    copy.name = by_offset ? by_offset : copy.name;
    uint32_t index = batch_add_frame(batch, &copy);
    free(by_offset);
    return index;
}

static const uint32_t *place_stack(struct export_stacks *stacks, struct export_stack *stack,
                                   struct batch *batch)
{
    if (stack->batch == stacks->batch)
        return stack->placed;
    uint32_t *placed = arena_alloc(&batch->arena, stack->depth * sizeof *placed);
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct export_frame *frame = &stacks->frames[stack->frames[i]];
        if (frame->placement.batch != stacks->batch)
            frame->placement = (struct placement){stacks->batch, copy_frame(stacks, frame, batch)};
        placed[i] = frame->placement.index;
    }
    stack->batch = stacks->batch;
    return stack->placed = placed;
}

void stacks_place(struct export_stacks *stacks, struct export_stack *inner,
                  struct export_stack *outer, struct batch *batch, struct sample_event *sample)
{
    if (inner && outer) {
        size_t size = sizeof *sample->frames;
        sample->depth = inner->depth + outer->depth;
        uint32_t *joined = arena_alloc(&batch->arena, sample->depth * size);
        memcpy(joined, place_stack(stacks, inner, batch), inner->depth * size);
        memcpy(joined + inner->depth, place_stack(stacks, outer, batch), outer->depth * size);
        sample->frames = joined;
    } else if (inner || outer) {
        struct export_stack *only = inner ? inner : outer;
        sample->depth = only->depth;
        sample->frames = place_stack(stacks, only, batch);
    }
}

void stacks_release(struct export_stacks *stacks)
{
    free(stacks->frames);
    map_release(&stacks->bare_frames);
    arena_release(&stacks->arena);
}
