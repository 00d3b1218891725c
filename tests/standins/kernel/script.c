#include "tests/standins/kernel/script.h"

#include <string.h>

void say(struct script *script, uint32_t debugid, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    script->records[script->count++] = (struct record){.time = 0,
                                                       .args = {a, b, c, d},
                                                       .tid = script->tid,
                                                       .debugid = debugid,
                                                       .cpu = script->cpu};
}

void log_scripts(struct state *state, struct script *scripts, size_t count)
{
    for (size_t step = 0, logged = 1; logged; step++) {
        logged = 0;
        for (struct script *script = scripts; script < scripts + count; script++) {
            if (step >= script->count)
                continue;
            script->records[step].time = state->clock;
            kdebug_log(state, &script->records[step]);
            logged++;
        }
    }
}

void say_stack(struct script *script, uint32_t header, uint32_t flags, const uint64_t *stack)
{
    say(script, header, flags, stack[0], 0, 0);
    for (uint64_t at = 0; at < stack[0]; at += 4) {
        uint64_t words[4] = {0};
        memcpy(words, stack + 1 + at, (stack[0] - at < 4 ? stack[0] - at : 4) * sizeof *words);
        say(script, header - 8, words[0], words[1], words[2], words[3]);
    }
}

void say_user_half(struct script *script, const struct task *task, uint32_t action_id,
                   const uint64_t *stack, uint64_t skid)
{
    uint64_t words[1 + 256];
    memcpy(words, stack, (1 + stack[0]) * sizeof *words);
    if (stack[0])
        words[1] += skid;
    say(script, 0x25000000 | START, 0x9, action_id, 0, 0);
    say_stack(script, 0x25020018, 0x45, words);
    say(script, 0x25010004, (uint64_t)task->is.pid, script->tid, 0, 0xfffc0003);
    say(script, 0x25000000 | END, 0x9, 0, 0, 0);
}
