#include "tests/standins/kernel/script.h"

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
