/* What the symbolizer's tests share: a symbolizer with a batch that is being filled, and scratch
 * files. */
#pragma once

#include "collectors/symbols/symbolizer.h"
#include "tests/unit/support/support.h"

/* Addresses, leaf first, as arguments for the functions below. */
#define STACK(...) WORDS(__VA_ARGS__)

struct rig {
    struct request request; /* may be changed until the first batch is named */
    enum address_origin origin;
    int64_t now_ns; /* the time of the events that are added */
    struct symbolizer *symbolizer;
    struct batch *pending, *named;
    struct buffer text;
};

/* For ADDRESSES_DARWIN, the machine is made of the stand-ins, and starts with no processes. */
struct rig *rig_new(enum address_origin origin);
void rig_free(struct rig *rig);

/* These add an event to the pending batch. A sample's tid is its pid. */
void rig_task(struct rig *rig, enum event_kind kind, struct task_event task);
void rig_mapping(struct rig *rig, enum event_kind kind, struct mapping_event mapping);
struct raw_sample_event *rig_sample(struct rig *rig, int pid, const uint64_t *stack, size_t depth);

/* Names the pending batch, which becomes `named`. */
void rig_name(struct rig *rig);

/* Names it too, and returns its last sample as "leaf;caller". Valid until the next call. */
const char *rig_last_stack(struct rig *rig);

/* rig_sample(), then rig_last_stack(). */
const char *rig_stack(struct rig *rig, int pid, const uint64_t *stack, size_t depth);

/* Of the last sample in `named`. */
const struct batch_frame *rig_frame(const struct rig *rig, size_t depth);
const struct image *rig_image(const struct rig *rig, size_t depth);
const struct thread *rig_thread(const struct rig *rig);

/* The stand-ins for libproc, libdyld, libswiftDemangle and CoreSymbolication. */
const struct xnu *naming_xnu(void);

/* A group's set-up and teardown: the tests between them run in a scratch folder. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

/* The full path of a scratch file. It lasts until the folder is left. */
const char *scratch_path(const char *name);

/* Runs a shell command there, and returns its exit status. $STANDINS is their source folder. */
int run_in_scratch(const char *command);
