/* What a timer or a counter makes the kernel log: after action.c, callstack.c and arm64/kpc.c. */
#include "tests/standins/kernel/state.h"

#include "tests/standins/kernel/scheduler.h"

enum {
    TICKS_PER_S = 24000000,
    CYCLES_PER_TICK = 125, /* 3 GHz, at two instructions a cycle */
    QUANTUM = TICKS_PER_S / 100,
    SKID = 0x40, /* bytes of code that run between an overflow and its interrupt */
    CONFIG_IN_KERNEL = 0x40000,

    PC_IS_KERNEL = 0x1,
    COUNTS_KERNEL = 0x2,
    COUNTS_USER = 0x4,
    PC_IS_CAPTURED = 0x8,
};

/* Where an interrupt finds a thread. */
struct hit {
    bool is_in_kernel;
    bool stays_in_kernel; /* until the next interrupt, so no user stack follows this one */
    uint64_t skid;
};

/* A thread and the CPU that it has for one step of the clock. */
struct thread_node {
    const struct task *task;
    struct script *script;
    struct thread_totals totals;
};

struct timer {
    uint64_t period; /* in ticks; 0 if there is none */
    uint32_t action;
};

struct counter {
    uint64_t period; /* in events; 0 if there is none */
    uint32_t action;
    uint64_t number, event, per_s;
    bool counts_kernel;
};

static struct hit hit_of(const struct task *task)
{
    uint64_t phase = task->ticks_taken % 20;
    return (struct hit){.is_in_kernel = phase == 8 || phase == 9, .stays_in_kernel = phase == 8};
}

static void say_sample(const struct state *state, struct thread_node row, uint32_t action_id,
                       struct hit hit, const uint64_t *stack)
{
    static const uint64_t in_user[] = {0};
    static const uint64_t in_kernel[] = {3, 0xfffffe0007a01000, 0xfffffe0007a02004, 0};
    if (action_id > (uint32_t)state->kperf.action_count)
        return;
    const struct action *action = &state->kperf.actions[action_id - 1];
    struct script *script = row.script;
    uint32_t samplers = action->samplers;
    if (action->pid_filter != -1 && action->pid_filter != row.task->is.pid)
        return;
    if (samplers & ~0x208U) {
        say(script, 0x25000000 | START, samplers, action_id, 0, script->cpu ? 0x1 : 0x21);
        if (samplers & 0x1)
            say(script, 0x25010004, (uint64_t)row.task->is.pid, script->tid, 0, 0xfffe0001);
        if (samplers & 0x100) {
            say(script, 0x2501004c, row.totals.running - row.totals.running / 8,
                row.totals.running / 8, 0, 0);
            say(script, 0x25010058, row.totals.unblocked, 0, 0, 0);
        }
        if (samplers & 0x4)
            say_stack(script, 0x25020014, 0x4c, hit.is_in_kernel ? in_kernel : in_user);
        uint64_t cycles = state->clock * CYCLES_PER_TICK;
        if (samplers & 0x1000 && state->knobs.counters)
            say(script, 0x25010044, 2 * cycles, cycles, 0, 0);
        bool was_pending = hit.is_in_kernel && row.task->ticks_taken % 20 == 9;
        say(script, 0x25000000 | END, samplers, was_pending ? 0 : 2, 0, 0);
    }
    if (samplers & 0x8 && !hit.stays_in_kernel)
        say_user_half(script, row.task, action_id, stack, hit.skid);
}

static void say_commit(struct script *script, uint64_t tick)
{
    if (tick % 50 == 0)
        say(script, 0x31ca0004 | START, 0, 0, 0, 0);
    if (tick % 100 == 3 || tick % 100 == 80)
        say(script, 0x31ca0004 | END, 0, 0, 0, 0);
}

static void say_timer(struct state *state, struct thread_node row, struct timer timer)
{
    struct hit hit = hit_of(row.task);
    say(row.script, 0x25030008 | START, 0, 0, 0, 0);
    say_sample(state, row, timer.action, hit,
               hit.stays_in_kernel ? NULL : task_next_stack(state, row.task));
    state->knobs.ticks++;
}

/*
 * The interrupt comes late: further on in the code, or in the system call that follows. Counters 5
 * to 7 capture the pc, of which 48 bits are kept, so that unsliding it in the kernel gives 0. The
 * record is logged before the action's pid filter is asked.
 */
static void say_overflow(struct state *state, struct thread_node row, struct counter counter)
{
    struct hit hit = hit_of(row.task);
    hit.is_in_kernel |= row.task->ticks_taken % 20 == 7;
    hit.skid = hit.is_in_kernel ? 0 : SKID;
    const uint64_t *stack = task_next_stack(state, row.task);
    bool captures = counter.number >= 5 && counter.number <= 7;
    uint64_t pc =
        hit.is_in_kernel ? (captures ? 0 : 0xfffffe0007a01000) : stack[1] + (captures ? 0 : SKID);
    uint64_t flags = COUNTS_USER | (counter.counts_kernel ? COUNTS_KERNEL : 0) |
                     (hit.is_in_kernel ? PC_IS_KERNEL : 0) | (captures ? PC_IS_CAPTURED : 0);
    say(row.script, 0x25060000 | START, counter.event | counter.number << 32 | flags << 48,
        state->counted[row.script->cpu].at_overflow, pc, 0);
    say_sample(state, row, counter.action, hit, stack);
}

static struct timer find_timer(const struct state *state)
{
    for (int i = 0; i < state->kperf.timer_count && state->kperf.sampling; i++)
        if (state->kperf.timers[i].period && state->kperf.timers[i].action)
            return (struct timer){state->kperf.timers[i].period,
                                  (uint32_t)state->kperf.timers[i].action};
    return (struct timer){0};
}

static struct counter find_counter(const struct state *state)
{
    for (int i = 0; i < PMC_MAX && state->kpc.counting & 2; i++) {
        uint64_t event = state->kpc.config[i] & 0xffff;
        if (event && state->kpc.period[i] && state->kpc.action[i])
            return (struct counter){
                .period = state->kpc.period[i],
                .action = state->kpc.action[i],
                .number = (uint64_t)i + 2,
                .event = event,
                .per_s = event == 0x02   ? 3000000000
                         : event == 0x8c ? 6000000000
                                         : 60000000,
                .counts_kernel =
                    state->knobs.counts_kernel && state->kpc.config[i] & CONFIG_IN_KERNEL,
            };
    }
    return (struct counter){0};
}

static void count(struct state *state, struct thread_node row, struct counter counter,
                  uint64_t ticks)
{
    uint64_t events = counter.per_s * ticks / TICKS_PER_S;
    if (hit_of(row.task).is_in_kernel && !counter.counts_kernel)
        return;
    uint32_t cpu = row.script->cpu;
    state->counted[cpu].since += row.task->is.pid == state->knobs.quiet_pid ? events / 16 : events;
    while (state->counted[cpu].since >= counter.period) {
        state->counted[cpu].since -= counter.period;
        state->counted[cpu].at_overflow += counter.period;
        /* A script has room for one sample. */
        log_scripts(state, row.script, 1);
        row.script->count = 0;
        say_overflow(state, row, counter);
    }
}

/* The timer fires whether or not any CPU is busy. */
static void tick_waiters(struct state *state, struct timer timer)
{
    static struct script script;
    script.count = script.cpu = 0;
    say(&script, 0x25030000, 0, 0, timer.period, timer.action);
    log_scripts(state, &script, 1);
    for (struct task *task = state->tasks; task < state->tasks + MODEL_TASK_LIMIT; task++) {
        for (int i = 0; task->state == TASK_RUNNING && i < task->waiter_count; i++) {
            const struct waiter *waiter = &task->waiters[i];
            if (waiter->phase != PHASE_RUNNING)
                continue;
            script.count = 0;
            script.cpu = waiter_cpu(state, i);
            script.tid = waiter_tid(task, i);
            say(&script, 0x25030008 | START, 0, 0, 0, 0);
            say_sample(state, (struct thread_node){task, &script, waiter_totals(state, waiter)},
                       timer.action, (struct hit){0}, waiter_stack(task, waiter));
            log_scripts(state, &script, 1);
            state->knobs.waiter_ticks++;
        }
    }
}

static void step(struct state *state, struct timer timer, struct counter counter, uint64_t ticks)
{
    static struct script scripts[CPU_MAX];
    uint32_t busy = 0;
    if (timer.period)
        tick_waiters(state, timer);
    for (struct task *task = state->tasks; task < state->tasks + MODEL_TASK_LIMIT; task++) {
        if (task->state != TASK_RUNNING || task->is.ticks == 0)
            continue;
        for (int i = 0; i < task->is.threads && busy < state->knobs.cpus; i++) {
            struct thread_node row = {
                task, &scripts[busy], {task->running, task->running - task->running % QUANTUM}};
            row.script->count = 0;
            row.script->cpu = busy++;
            row.script->tid = task->first_tid + i;
            if (counter.period)
                count(state, row, counter, ticks);
            if (timer.period) {
                log_scripts(state, row.script, 1);
                row.script->count = 0;
                say_timer(state, row, timer);
            }
            if (task->is.commits && i == 0)
                say_commit(row.script, task->ticks_taken);
            if (task->is.ticks == 1)
                say_leaving(row.script);
        }
        task_tick(state, task, ticks);
    }
    log_scripts(state, scripts, busy);
}

/* The clock steps by the timer's period, or else by the time that the counter takes to overflow. */
void cpus_run(struct state *state)
{
    uint64_t now = model_now();
    struct timer timer = find_timer(state);
    struct counter counter = find_counter(state);
    uint64_t ticks = timer.period;
    if (!ticks && counter.period)
        ticks = counter.period * TICKS_PER_S / counter.per_s + 1;
    if (!ticks)
        state->clock = now;
    while (ticks && state->clock + ticks <= now) {
        waiters_run(state, state->clock + ticks);
        step(state, timer, counter, ticks);
        tasks_log_changes(state);
    }
    tasks_log_changes(state);
}
