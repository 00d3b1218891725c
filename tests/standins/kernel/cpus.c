/* What a timer or a counter makes the kernel log: after action.c, callstack.c and thread.c. */
#include "tests/standins/kernel/state.h"

#include <string.h>

#include "tests/standins/kernel/script.h"

enum {
    TICKS_PER_S = 24000000,
    CYCLES_PER_TICK = 125, /* 3 GHz, at two instructions a cycle */
};

static void say_stack(struct script *script, uint32_t header, uint32_t flags, const uint64_t *stack)
{
    say(script, header, flags, stack[0], 0, 0);
    for (uint64_t at = 0; at < stack[0]; at += 4) {
        uint64_t words[4] = {0};
        memcpy(words, stack + 1 + at, (stack[0] - at < 4 ? stack[0] - at : 4) * sizeof *words);
        say(script, header - 8, words[0], words[1], words[2], words[3]);
    }
}

static void say_sample(const struct state *state, struct script *script, const struct task *task,
                       uint32_t action_id)
{
    static const uint64_t in_user[] = {0};
    static const uint64_t in_kernel[] = {3, 0xfffffe0007a01000, 0xfffffe0007a02004, 0};
    const struct action *action = &state->kperf.actions[action_id - 1];
    uint32_t samplers = action->samplers;
    uint64_t pid = (uint64_t)task->is.pid;
    uint64_t phase = task->ticks_taken % 20;
    if (action->pid_filter != -1 && action->pid_filter != task->is.pid)
        return;
    if (samplers & ~0x208U) {
        say(script, 0x25000000 | START, samplers, action_id, 0, script->cpu ? 0x1 : 0x21);
        if (samplers & 0x1)
            say(script, 0x25010004, pid, script->tid, 0, 0xfffe0001);
        if (samplers & 0x4)
            say_stack(script, 0x25020014, 0x4c, phase == 8 || phase == 9 ? in_kernel : in_user);
        uint64_t cycles = state->clock * CYCLES_PER_TICK;
        if (samplers & 0x1000 && state->knobs.counters)
            say(script, 0x25010044, 2 * cycles, cycles, 0, 0);
        say(script, 0x25000000 | END, samplers, phase == 9 ? 0 : 2, 0, 0);
    }
    if (samplers & 0x8 && phase != 8) {
        say(script, 0x25000000 | START, 0x9, action_id, 0, 0);
        say_stack(script, 0x25020018, 0x45, task_next_stack(state, task));
        say(script, 0x25010004, pid, script->tid, 0, 0xfffc0003);
        say(script, 0x25000000 | END, 0x9, 0, 0, 0);
    }
}

static void say_commit(struct script *script, uint64_t tick)
{
    if (tick % 50 == 0)
        say(script, 0x31ca0004 | START, 0, 0, 0, 0);
    if (tick % 100 == 3 || tick % 100 == 80)
        say(script, 0x31ca0004 | END, 0, 0, 0, 0);
}

/* The timer, or else the counter, that fires an action. */
struct trigger {
    uint64_t interval; /* in ticks; 0 if there is none */
    uint32_t action;
    uint64_t events; /* 0 for a timer */
    uint64_t config;
};

static struct trigger find_trigger(const struct state *state)
{
    for (int i = 0; i < state->kperf.timer_count && state->kperf.sampling; i++)
        if (state->kperf.timers[i].period && state->kperf.timers[i].action)
            return (struct trigger){state->kperf.timers[i].period,
                                    (uint32_t)state->kperf.timers[i].action};
    for (int i = 0; i < PMC_MAX && state->kpc.counting & 2; i++) {
        uint64_t event = state->kpc.config[i] & 0xffff;
        uint64_t per_s = event == 0x02 ? 3000000000 : event == 0x8c ? 6000000000 : 60000000;
        uint64_t period = state->kpc.period[i];
        if (event && period && state->kpc.action[i])
            return (struct trigger){period * TICKS_PER_S / per_s + 1, state->kpc.action[i], period,
                                    event | (uint64_t)(i + 2) << 32};
    }
    return (struct trigger){0};
}

static void fire(struct state *state, struct trigger trigger)
{
    static struct script scripts[CPU_MAX];
    uint32_t busy = 0;
    bool has_action = trigger.action <= (uint32_t)state->kperf.action_count;
    state->counted += trigger.events;
    for (struct task *task = state->tasks; task < state->tasks + MODEL_TASK_LIMIT; task++) {
        if (task->state != TASK_RUNNING || task->is.ticks == 0)
            continue;
        for (int i = 0; i < task->is.threads && busy < state->knobs.cpus; i++) {
            struct script *script = &scripts[busy];
            script->count = 0;
            script->cpu = busy++;
            script->tid = task->first_tid + i;
            if (!trigger.events && script->cpu == 0)
                say(script, 0x25030000, 0, 0, trigger.interval, trigger.action);
            if (trigger.events)
                say(script, 0x25060000 | START, trigger.config, state->counted, 0, 0);
            else
                say(script, 0x25030008 | START, 0, 0, 0, 0);
            if (has_action)
                say_sample(state, script, task, trigger.action);
            if (task->is.commits && i == 0)
                say_commit(script, task->ticks_taken);
            state->knobs.ticks++;
        }
        task_tick(state, task);
    }
    log_scripts(state, scripts, busy);
}

void cpus_run(struct state *state)
{
    uint64_t now = model_now();
    struct trigger trigger = find_trigger(state);
    if (!trigger.interval)
        state->clock = now;
    while (trigger.interval && state->clock + trigger.interval <= now) {
        state->clock += trigger.interval;
        fire(state, trigger);
    }
    tasks_log_changes(state);
}
