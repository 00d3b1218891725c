#include "collectors/symbols/unwind.h"

#include <string.h>

/* The bits above may hold a signature on arm64. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

enum {
    WORD = sizeof(uint64_t),
    DEPTH_LIMIT = STACK_DEPTH_LIMIT / 2, /* the kernel's part and placeholders need room too */
    CHAIN_CHECK_LIMIT = 32,
};

/* Code without a table, such as a JIT's, is taken to keep frame pointers. */
static const struct unwind_rule usual_rule = {.base = BASE_FP,
                                              .size = 2 * WORD,
                                              .return_offset = -WORD,
                                              .fp_offset = -2 * WORD,
                                              .is_chained = true};

struct walk {
    const struct unwinder *unwinder;
    const struct stack_copy *copy;
    struct unwound_stack *out;
    struct code_place place; /* of the last address */
    uint64_t sp, fp, lr;     /* as they were there; 0 if unknown */

    /* The rest of the kernel's chain, which it read from the frame at `chain_fp` on. */
    const uint64_t *chain, *chain_end;
    uint64_t chain_fp;

    /* The run of the C library's frames that the stack now ends in; 0 if there is none. */
    size_t startup_depth;
};

static struct code_place describe_caller(const struct walk *walk, uint64_t return_address)
{
    return walk->unwinder->describe(walk->unwinder->context, return_address - 1);
}

static void push(struct walk *walk, uint64_t address, struct code_place place)
{
    bool is_startup = place.starts_threads || place.rule.base == BASE_OUTERMOST;
    walk->out->addresses[walk->out->depth++] = address;
    if (!is_startup)
        walk->startup_depth = 0;
    else if (!walk->startup_depth && !walk->place.starts_threads && walk->out->depth > 1)
        walk->startup_depth = walk->out->depth;
    walk->place = place;
}

static bool read_word(const struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct stack_copy *copy = walk->copy;
    if (!copy || copy->size < WORD || address - copy->sp > copy->size - WORD)
        return false;
    memcpy(word, copy->bytes + (address - copy->sp), WORD);
    return true;
}

/* A link of the chain: a frame pointer further up or 0, and a return address. */
static bool read_link(const struct walk *walk, uint64_t at, uint64_t *next,
                      struct code_place *caller)
{
    uint64_t address;
    if (!read_word(walk, at, next) || !read_word(walk, at + WORD, &address) || !address)
        return false;
    *caller = describe_caller(walk, address & ADDRESS_MASK);
    bool leads_up = *next > at && *next - at < (UINT64_C(1) << 20) && *next % WORD == 0;
    return caller->is_code && (leads_up || (caller->function && !caller->rule.is_chained));
}

/*
 * /proc gives no frame pointer, so the frame is the first link above the stack pointer. Calls that
 * have returned leave links too, but those lead to one that returns into this very function.
 */
static uint64_t find_frame(const struct walk *walk)
{
    struct code_place caller;
    uint64_t first = walk->sp, next;
    while (!read_link(walk, first, &next, &caller))
        if (!read_word(walk, first += WORD, &next))
            return 0;
    uint64_t at = first;
    for (int i = 0; i < CHAIN_CHECK_LIMIT && read_link(walk, at, &next, &caller); i++, at = next)
        if (caller.function && caller.function == walk->place.function)
            return next;
    return first;
}

/* glibc leaves clone()'s system call out of its table, since two threads return from it. */
static bool is_in_clone(const struct walk *walk)
{
    return walk->copy && walk->out->depth == 1 && walk->place.starts_threads &&
           walk->place.rule.base == BASE_UNKNOWN;
}

static struct unwind_rule rule_of(const struct walk *walk)
{
    if (is_in_clone(walk))
        return walk->lr
                   ? (struct unwind_rule){.base = BASE_SP}
                   : (struct unwind_rule){.base = BASE_SP, .size = WORD, .return_offset = -WORD};
    return walk->place.rule.base == BASE_UNKNOWN ? usual_rule : walk->place.rule;
}

/* Returns false where the copy, or what the table can tell, is at its end. */
static bool step(struct walk *walk)
{
    struct unwind_rule rule = rule_of(walk);
    if (rule.base == BASE_OUTERMOST || !walk->copy)
        return false;
    if (rule.base == BASE_FP && !walk->fp && !walk->copy->fp)
        walk->fp = find_frame(walk);
    uint64_t frame = (rule.base == BASE_FP ? walk->fp : walk->sp) + (uint64_t)rule.size;
    uint64_t fp = walk->fp, address = walk->lr, fp_at = frame + (uint64_t)(int64_t)rule.fp_offset;
    /* In an epilogue the table may still place the register below the stack pointer. */
    bool is_fp_saved = rule.fp_offset && fp_at >= walk->sp;
    if (frame < walk->sp ||
        (rule.return_offset &&
         !read_word(walk, frame + (uint64_t)(int64_t)rule.return_offset, &address)) ||
        (is_fp_saved && !read_word(walk, fp_at, &fp)))
        return false;
    address &= ADDRESS_MASK;
    struct code_place caller = address ? describe_caller(walk, address) : (struct code_place){0};
    if (!caller.is_code)
        return false;
    if (is_fp_saved && fp_at == walk->chain_fp && walk->chain < walk->chain_end) {
        walk->chain++;
        walk->chain_fp = fp;
    }
    walk->sp = frame;
    walk->fp = fp;
    walk->lr = 0;
    push(walk, address, caller);
    return true;
}

static bool skips_its_caller(struct code_place place)
{
    return place.rule.base == BASE_SP && !place.rule.is_chained;
}

/* Returns false if the chain turns to junk. */
static bool follow_chain(struct walk *walk)
{
    for (; walk->chain < walk->chain_end && walk->out->depth < DEPTH_LIMIT; walk->chain++) {
        struct code_place caller =
            *walk->chain ? describe_caller(walk, *walk->chain) : (struct code_place){0};
        if (!caller.is_code)
            return false;
        if (walk->copy && skips_its_caller(walk->place) && !walk->startup_depth)
            walk->out->addresses[walk->out->depth++] = UNWIND_GAP;
        push(walk, *walk->chain, caller);
    }
    return true;
}

void unwind(const struct unwinder *unwinder, const struct raw_sample_event *raw,
            struct unwound_stack *out)
{
    const uint64_t *chain = raw->addresses + raw->kernel_depth;
    const struct stack_copy *copy = raw->stack;
    struct walk walk = {.unwinder = unwinder,
                        .copy = copy,
                        .out = out,
                        .chain = chain + 1,
                        .chain_end = chain + raw->user_depth};
    if (copy) {
        walk.sp = copy->sp;
        walk.chain_fp = walk.fp = copy->fp;
        walk.lr = copy->lr;
    }
    out->depth = 0;
    push(&walk, chain[0], unwinder->describe(unwinder->context, chain[0]));
    while (out->depth < DEPTH_LIMIT && step(&walk))
        continue;
    if (is_in_clone(&walk))
        walk.place.rule.base = BASE_OUTERMOST; /* the new thread, whose chain is its parent's */
    bool is_on_chain = walk.fp == walk.chain_fp && walk.place.rule.base != BASE_OUTERMOST;
    bool is_sound = is_on_chain && follow_chain(&walk);
    out->is_truncated = is_sound && raw->is_truncated;

    /* How far start-up code is unwound depends on the copy's reach, and would split the tree. */
    if (walk.startup_depth)
        out->depth = walk.startup_depth;
    else if (!out->is_truncated && walk.place.rule.base != BASE_OUTERMOST &&
             (!is_sound || (copy && walk.place.rule.base != BASE_UNKNOWN)))
        out->addresses[out->depth++] = UNWIND_GAP;
}
