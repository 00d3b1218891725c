#pragma once

#include "tests/standins/kernel/state.h"

enum {
    START = 1,
    END = 2,
    MOST_RECORDS = 128,
};

/* What one CPU logs in an instant. The buffer interleaves it with the others'. */
struct script {
    struct record records[MOST_RECORDS];
    size_t count;
    uint32_t cpu;
    uint64_t tid;
};

void say(struct script *script, uint32_t debugid, uint64_t a, uint64_t b, uint64_t c, uint64_t d);
void log_scripts(struct state *state, struct script *scripts, size_t count);

/* A stack is its length, then its words. `skid` is added to a user stack's pc. */
void say_stack(struct script *script, uint32_t header, uint32_t flags, const uint64_t *stack);
void say_user_half(struct script *script, const struct task *task, uint32_t action_id,
                   const uint64_t *stack, uint64_t skid);
