#include "collectors/kperf/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/kperf/commits.h"
#include "collectors/kperf/messages.h"
#include "collectors/kperf/overflow.h"
#include "collectors/kperf/run_loops.h"

enum {
    SAMPLE_USER_DEFERRED = 0x1, /* among the flags of a bracket's start */
    SAMPLE_NOT_IN_INTERRUPT = 0x10,
    THREAD_IS_IDLE = 0x40,
    NOT_COVERING = -1,
};

/* A thread that blocks in the kernel gives its user stack when it wakes, and reports must go on. */
#define USER_STACK_TIMEOUT_NS NS_PER_S
#define COVERAGE_STEP_NS NS_PER_S
/* Switching tracing on again takes a moment. A longer silence before it means that it was off. */
#define RESTART_SLACK_NS (20 * NS_PER_MS)

/* Each sample is two brackets of records, and interrupts are off during a bracket. */
enum bracket {
    BRACKET_NONE,
    BRACKET_TICK,
    BRACKET_WAIT,
    BRACKET_USER,
};

struct cpu {
    enum bracket bracket;
    bool has_thread;
    char kind;
    int32_t pid;
    uint64_t tid;
    uint64_t instructions; /* the thread's totals */
    uint64_t cycles;
    struct kernel_totals totals;
    bool has_totals;
    uint64_t woken_tid; /* whose lazy sample comes next, with this length and `totals`; or 0 */
    int64_t wait_ns;
    bool has_overflowed; /* so the next tick is the counter's and not the timer's */
    struct overflow overflow;
    struct overflow_load load;
    struct fixed_rate fixed_rate;
    struct stack_words stack;
};

struct kperf_decoder {
    struct kperf_decoder_options options;
    struct kperf_decoder_status status;
    uint64_t weight;          /* of a tick; 0 while unknown */
    enum fixed_counter fixed; /* that weighs the timer's ticks in the kernel */
    uint64_t usual_fixed_rate;
    bool counts_kernel; /* the counter does so itself */
    uint32_t gaps;
    uint64_t timer_period; /* in ticks */
    int64_t now_ns;        /* never goes back */
    int64_t covered_ns;    /* where the next covered interval starts, or NOT_COVERING */
    struct cpu *cpus[CPU_LIMIT];
    uint32_t cpu_count;
    struct pending_stacks stacks;
    struct kperf_tasks tasks;
    struct kperf_messages *messages;
    struct commits commits;
    struct run_loops run_loops;
    struct kperf_waits waits;
    struct stackshot shot; /* from a time that the records have not reached, if it has one */
    int32_t shot_pid;
};

struct kperf_decoder *kperf_decoder_new(const struct kperf_decoder_options *options)
{
    struct kperf_decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->options = *options;
    decoder->covered_ns = NOT_COVERING;
    pending_stacks_init(&decoder->stacks);
    decoder->tasks = (struct kperf_tasks){.xnu = options->xnu,
                                          .subject = options->subject,
                                          .with_descendants = options->with_descendants,
                                          .stacks = &decoder->stacks,
                                          .now_ns = &decoder->now_ns};
    decoder->waits.tasks = &decoder->tasks;
    decoder->messages = kperf_messages_new();
    decoder->commits.frame_ns = options->frame_ns;
    decoder->commits.is_frame_given = options->is_frame_given;
    decoder->run_loops = (struct run_loops){
        .tasks = &decoder->tasks, .hang_ns = options->hang_ns ? options->hang_ns : HANG_NS};
    return decoder;
}

void kperf_decoder_free(struct kperf_decoder *decoder)
{
    if (!decoder)
        return;
    for (uint32_t i = 0; i < decoder->cpu_count; i++)
        free(decoder->cpus[i]);
    pending_stacks_drop_all(&decoder->stacks);
    kperf_tasks_release(&decoder->tasks);
    run_loops_release(&decoder->run_loops);
    tracker_release(&decoder->waits.tracker);
    stackshot_release(&decoder->shot);
    kperf_messages_free(decoder->messages);
    free(decoder);
}

const struct kperf_decoder_status *kperf_decoder_status(const struct kperf_decoder *decoder)
{
    return &decoder->status;
}

/* NULL for a number that no CPU has. */
static struct cpu *cpu_at(struct kperf_decoder *decoder, uint32_t number)
{
    while (number >= decoder->cpu_count && number < CPU_LIMIT)
        decoder->cpus[decoder->cpu_count++] = xcalloc(1, sizeof(struct cpu));
    return number < CPU_LIMIT ? decoder->cpus[number] : NULL;
}

void kperf_decoder_set_core_kind(struct kperf_decoder *decoder, uint32_t number, char kind)
{
    struct cpu *cpu = cpu_at(decoder, number);
    if (cpu)
        cpu->kind = kind;
}

void kperf_decoder_set_weight(struct kperf_decoder *decoder, uint64_t weight)
{
    decoder->weight = weight;
}

void kperf_decoder_weigh_kernel(struct kperf_decoder *decoder, enum fixed_counter fixed,
                                uint64_t usual)
{
    decoder->fixed = fixed;
    decoder->usual_fixed_rate = usual;
}

struct overflow_load kperf_decoder_take_load(struct kperf_decoder *decoder)
{
    struct overflow_load most = {0};
    for (uint32_t i = 0; i < decoder->cpu_count; i++) {
        struct overflow_load *load = &decoder->cpus[i]->load;
        most.watched = load->watched > most.watched ? load->watched : most.watched;
        most.all = load->all > most.all ? load->all : most.all;
        *load = (struct overflow_load){0};
    }
    return most;
}

static int64_t to_ns(const struct kperf_decoder *decoder, uint64_t ticks)
{
    return timebase_ns(decoder->options.timebase, ticks);
}

static void move_to(struct kperf_decoder *decoder, int64_t time_ns)
{
    if (time_ns > decoder->now_ns)
        decoder->now_ns = time_ns;
}

static void cover_until(struct kperf_decoder *decoder, int64_t end_ns, struct batch *batch)
{
    struct range range = {decoder->covered_ns, end_ns};
    if (decoder->covered_ns == NOT_COVERING || range_length(range) == 0)
        return;
    batch_add(batch, EVENT_COVERED, range.start_ns, range_length(range));
    commits_cover(&decoder->commits, range, batch);
    run_loops_flush(&decoder->run_loops, end_ns, batch);
    tracker_flush(&decoder->waits.tracker, end_ns, false, batch);
    decoder->covered_ns = end_ns;
}

static void expire(struct kperf_decoder *decoder, int64_t before_ns, struct batch *batch)
{
    kperf_tasks_expire(&decoder->tasks, before_ns, batch);
    pending_stacks_expire(&decoder->stacks, before_ns, batch);
}

/* For each record that shows the sampler at work. */
static void keep_up(struct kperf_decoder *decoder, const struct kdebug_record *record,
                    struct batch *batch)
{
    move_to(decoder, to_ns(decoder, record->time));
    if (decoder->covered_ns == NOT_COVERING)
        decoder->covered_ns = decoder->now_ns;
    if (decoder->now_ns - decoder->covered_ns >= COVERAGE_STEP_NS)
        cover_until(decoder, decoder->now_ns, batch);
    expire(decoder, decoder->now_ns - USER_STACK_TIMEOUT_NS, batch);
}

/* Records are missing up to this time, so nothing that has begun can be trusted to end right. */
static void skip_to(struct kperf_decoder *decoder, int64_t time_ns, bool is_loss,
                    struct batch *batch)
{
    kperf_tasks_expire(&decoder->tasks, INT64_MAX, batch);
    int64_t start_ns = decoder->now_ns ? decoder->now_ns : time_ns;
    cover_until(decoder, start_ns, batch);
    move_to(decoder, time_ns);
    run_loops_interrupt(&decoder->run_loops, 0, start_ns, batch);
    kperf_waits_skip(&decoder->waits, (struct range){start_ns, decoder->now_ns}, batch);
    if (is_loss)
        batch_add(batch, EVENT_LOSS, start_ns, decoder->now_ns - start_ns);
    if (decoder->covered_ns != NOT_COVERING)
        decoder->covered_ns = decoder->now_ns;

    for (uint32_t i = 0; i < decoder->cpu_count; i++) {
        decoder->cpus[i]->bracket = BRACKET_NONE;
        decoder->cpus[i]->woken_tid = 0;
        decoder->cpus[i]->has_overflowed = false;
        decoder->cpus[i]->overflow.total = 0;
    }
    pending_stacks_drop_all(&decoder->stacks);
    kperf_messages_drop_all(decoder->messages);
    decoder->commits.open_count = 0;
    decoder->gaps++;
}

static void count_since_last_tick(const struct kperf_decoder *decoder, const struct cpu *cpu,
                                  struct traced_thread *thread, struct tick *tick)
{
    uint64_t instructions = cpu->instructions - thread->instructions;
    uint64_t cycles = cpu->cycles - thread->cycles;
    bool is_known = thread->cycles && thread->gaps == decoder->gaps;
    if (is_known && cycles && cycles <= UINT32_MAX && instructions <= UINT32_MAX) {
        tick->instructions = (uint32_t)instructions;
        tick->cycles = (uint32_t)cycles;
    }
    thread->instructions = cpu->instructions;
    thread->cycles = cpu->cycles;
    thread->gaps = decoder->gaps;
}

static bool is_counting(const struct kperf_decoder *decoder)
{
    return decoder->fixed != FIXED_NONE || decoder->status.overflows;
}

static uint64_t weigh_overflow(const struct kperf_decoder *decoder, struct cpu *cpu)
{
    cpu->load.watched++;
    if (cpu->overflow.counted)
        return cpu->overflow.counted;
    return decoder->weight ? decoder->weight : 1;
}

/* 0 for a tick whose events the counter has too. */
static uint64_t weigh_timer(const struct kperf_decoder *decoder, struct cpu *cpu, bool is_in_kernel)
{
    if (!is_counting(decoder))
        return decoder->weight ? decoder->weight : NS_PER_MS;
    if (decoder->fixed == FIXED_NONE || decoder->counts_kernel)
        return 0;
    uint64_t total = decoder->fixed == FIXED_CYCLES ? cpu->cycles : cpu->instructions;
    fixed_rate_take(&cpu->fixed_rate, cpu->tid, total, decoder->now_ns,
                    decoder->status.timer_period_ns);
    if (!is_in_kernel)
        return 0;
    return cpu->fixed_rate.per_period ? cpu->fixed_rate.per_period : decoder->usual_fixed_rate;
}

static void end_tick(struct kperf_decoder *decoder, struct cpu *cpu, struct traced_thread *thread,
                     const struct kdebug_record *record, struct batch *batch)
{
    keep_up(decoder, record, batch);
    kperf_waits_take_tick(&decoder->waits, thread->tid, cpu->has_totals ? &cpu->totals : NULL,
                          decoder->now_ns, batch);
    struct overflow cause = cpu->has_overflowed ? cpu->overflow : (struct overflow){0};
    uint16_t kernel_depth = stack_finish_kernel(&cpu->stack);
    uint64_t weight = cpu->has_overflowed ? weigh_overflow(decoder, cpu)
                                          : weigh_timer(decoder, cpu, kernel_depth > 0);
    if (!weight)
        return;
    /* The event was in user mode, and its interrupt came after the thread had left it. */
    if (cause.is_user_only && thread->process->pid != 0)
        kernel_depth = 0;
    decoder->status.ticks++;
    struct raw_sample_event sample = {
        .tick = {.weight = weight, .count = 1, .cpu = (int16_t)record->cpu, .core_kind = cpu->kind},
        .pid = thread->process->pid,
        .tid = thread->tid,
        .kernel_depth = kernel_depth,
        .addresses = cpu->stack.words,
    };
    count_since_last_tick(decoder, cpu, thread, &sample.tick);
    pending_stacks_add(&decoder->stacks, decoder->now_ns, &sample, cause.user_pc, batch);
    if (sample.pid == 0)
        pending_stacks_finish(&decoder->stacks, sample.tid, NULL, batch);
}

static void end_wait(struct kperf_decoder *decoder, struct cpu *cpu,
                     const struct traced_thread *thread, const struct kdebug_record *record,
                     struct batch *batch)
{
    keep_up(decoder, record, batch);
    if (!decoder->options.xnu && decoder->waits.level == WAITS_OFF)
        kperf_decoder_gather_waits(decoder, WAITS_LAZY, batch);
    struct lazy_sample sample = {
        .length_ns = cpu->wait_ns,
        .totals = cpu->totals,
        .kernel = {.pid = thread->process->pid,
                   .tid = thread->tid,
                   .kernel_depth = stack_finish_kernel(&cpu->stack),
                   .addresses = cpu->stack.words},
    };
    kperf_waits_take_lazy(&decoder->waits, &sample, decoder->now_ns, batch);
}

static void end_user_half(struct kperf_decoder *decoder, struct cpu *cpu,
                          const struct traced_thread *thread, struct batch *batch)
{
    bool translated = kperf_tasks_is_translated(&decoder->tasks, thread->process);
    struct user_stack user = stack_finish_user(&cpu->stack, decoder->options.is_arm, translated);
    pending_stacks_finish(&decoder->stacks, thread->tid, &user,
                          kperf_tasks_batch_for(&decoder->tasks, thread, batch));
    kperf_waits_note_stack(&decoder->waits, thread, &user);
}

static void end_bracket(struct kperf_decoder *decoder, struct cpu *cpu,
                        const struct kdebug_record *record, struct batch *batch)
{
    enum bracket bracket = cpu->bracket;
    cpu->bracket = BRACKET_NONE;
    if (bracket == BRACKET_NONE || !cpu->has_thread)
        return;
    struct traced_thread *thread = kperf_tasks_add_thread(&decoder->tasks, cpu->tid, cpu->pid);
    if (!thread || !thread->process->is_watched)
        return;
    if (bracket == BRACKET_TICK)
        end_tick(decoder, cpu, thread, record, batch);
    else if (bracket == BRACKET_WAIT)
        end_wait(decoder, cpu, thread, record, batch);
    else
        end_user_half(decoder, cpu, thread, batch);
}

/*
 * In another tool's trace the actions have other numbers, so those cannot tell a wait from a tick.
 * It may also hold visits to blocked threads, and samples that a tracepoint set off.
 */
static enum bracket bracket_of(const struct cpu *cpu, const struct kdebug_record *record)
{
    uint64_t flags = record->args[3];
    if (!(flags & SAMPLE_USER_DEFERRED))
        return flags ? BRACKET_NONE : BRACKET_USER;
    if (cpu->woken_tid && cpu->woken_tid == record->tid)
        return BRACKET_WAIT;
    return flags & SAMPLE_NOT_IN_INTERRUPT ? BRACKET_NONE : BRACKET_TICK;
}

static void begin_bracket(struct cpu *cpu, const struct kdebug_record *record)
{
    cpu->bracket = bracket_of(cpu, record);
    cpu->woken_tid = 0;
    cpu->has_totals = false;
    cpu->has_thread = false;
    cpu->instructions = cpu->cycles = 0;
    stack_clear(&cpu->stack);
}

static void take_timer(struct kperf_decoder *decoder, const struct kdebug_record *record,
                       struct batch *batch)
{
    keep_up(decoder, record, batch);
    if (record->args[2] == decoder->timer_period)
        return;
    int64_t period_ns = to_ns(decoder, record->args[2]);
    if (period_ns > 0 && (uint64_t)period_ns <= SAMPLE_WEIGHT_LIMIT) {
        decoder->timer_period = record->args[2];
        decoder->status.timer_period_ns = period_ns;
        if (!is_counting(decoder))
            decoder->weight = (uint64_t)period_ns;
    }
}

static void take_overflow(struct kperf_decoder *decoder, struct cpu *cpu,
                          const struct kdebug_record *record, struct batch *batch)
{
    keep_up(decoder, record, batch);
    /* In a file, a timer may have fired first. Its period is no count of events. */
    if (!is_counting(decoder) && decoder->timer_period)
        decoder->weight = 0;
    overflow_take(&cpu->overflow, record);
    cpu->has_overflowed = true;
    cpu->load.all++;
    decoder->status.overflows++;
    decoder->status.saw_user_only |= cpu->overflow.is_user_only;
    decoder->counts_kernel = cpu->overflow.counts_kernel;
    if (cpu->overflow.counted)
        decoder->weight = cpu->overflow.counted;
}

static void take_totals(const struct kperf_decoder *decoder, struct cpu *cpu,
                        const struct kdebug_record *record)
{
    const uint64_t *args = record->args;
    if (kdebug_event(record) == KDEBUG_LAZY_WAIT) {
        cpu->woken_tid = record->tid;
        cpu->wait_ns = to_ns(decoder, args[0]);
        cpu->totals = (struct kernel_totals){to_ns(decoder, args[2]), to_ns(decoder, args[1])};
    } else if (kdebug_event(record) == KDEBUG_THREAD_TIMES) {
        cpu->totals.running_ns = to_ns(decoder, args[0] + args[1]);
    } else {
        cpu->totals.unblocked_ns = to_ns(decoder, args[0]);
        cpu->has_totals = true;
    }
}

static void take_stack(struct kperf_decoder *decoder, struct cpu *cpu, bool is_user, bool is_header,
                       const struct kdebug_record *record)
{
    if (cpu->bracket == BRACKET_NONE || is_user != (cpu->bracket == BRACKET_USER))
        return;
    if (!is_header)
        stack_add(&cpu->stack, record);
    else if (!stack_begin(&cpu->stack, record))
        decoder->status.saw_deep_stack = true;
}

static void take_kperf(struct kperf_decoder *decoder, struct cpu *cpu,
                       const struct kdebug_record *record, struct batch *batch)
{
    uint32_t event = kdebug_event(record);
    switch (event) {
    case KDEBUG_SAMPLE:
        if (record->id & KDEBUG_START)
            begin_bracket(cpu, record);
        else
            end_bracket(decoder, cpu, record, batch);
        break;
    case KDEBUG_THREAD_INFO:
        cpu->pid = (int32_t)record->args[0];
        cpu->tid = record->args[1];
        cpu->has_thread = !(record->args[3] & THREAD_IS_IDLE);
        break;
    case KDEBUG_THREAD_COUNTS:
        cpu->instructions = record->args[0];
        cpu->cycles = record->args[1];
        break;
    case KDEBUG_THREAD_TIMES:
    case KDEBUG_THREAD_UNBLOCKED:
    case KDEBUG_LAZY_WAIT:
        take_totals(decoder, cpu, record);
        break;
    case KDEBUG_KERNEL_HEADER:
    case KDEBUG_KERNEL_WORDS:
        take_stack(decoder, cpu, false, event == KDEBUG_KERNEL_HEADER, record);
        break;
    case KDEBUG_USER_HEADER:
    case KDEBUG_USER_WORDS:
        take_stack(decoder, cpu, true, event == KDEBUG_USER_HEADER, record);
        break;
    case KDEBUG_TIMER:
        take_timer(decoder, record, batch);
        break;
    case KDEBUG_TIMER_ON_CPU:
        cpu->woken_tid = 0;
        cpu->has_overflowed = false;
        break;
    case KDEBUG_OVERFLOW:
        if (record->id & KDEBUG_START)
            take_overflow(decoder, cpu, record, batch);
        break;
    default:
        break;
    }
}

static void take_app(struct kperf_decoder *decoder, const struct kdebug_record *record,
                     struct batch *batch)
{
    const struct traced_thread *thread = kperf_tasks_find(&decoder->tasks, record->tid);
    if (!thread || !thread->process->is_watched)
        return;
    int64_t time_ns = to_ns(decoder, record->time);
    move_to(decoder, time_ns);
    run_loops_take(&decoder->run_loops, record, time_ns, batch);
    if (kdebug_event(record) != KDEBUG_COMMIT || !decoder->options.frame_ns)
        return;
    if (record->id & KDEBUG_START)
        commits_begin(&decoder->commits, record->tid, time_ns, decoder->now_ns);
    if (record->id & KDEBUG_END)
        commits_end(&decoder->commits, thread->process->pid, record->tid, time_ns, batch);
}

static void take_switch(struct kperf_decoder *decoder, const struct kdebug_record *record,
                        struct batch *batch)
{
    int64_t time_ns = to_ns(decoder, record->time);
    if (!decoder->options.xnu && decoder->waits.level != WAITS_SCHEDULED &&
        kdebug_event(record) == KDEBUG_DISPATCH)
        kperf_decoder_gather_waits(decoder, WAITS_SCHEDULED, batch);
    if (decoder->waits.level == WAITS_SCHEDULED)
        move_to(decoder, time_ns);
    kperf_waits_take_switch(&decoder->waits, record, time_ns, batch);
}

static void take_message(struct kperf_decoder *decoder, const struct kdebug_record *record,
                         struct batch *batch)
{
    move_to(decoder, to_ns(decoder, record->time));
    if (kdebug_event(record) == KDEBUG_THREAD_ENDING && record->tid)
        run_loops_interrupt(&decoder->run_loops, record->tid, decoder->now_ns, batch);
    struct tracked_thread *gone = kdebug_event(record) == KDEBUG_THREAD_GONE
                                      ? tracker_find(&decoder->waits.tracker, record->args[0])
                                      : NULL;
    if (gone)
        kperf_waits_close_totals(&decoder->waits, gone, STATE_RUNNING, decoder->now_ns, batch);
    kperf_messages_take(decoder->messages, &decoder->tasks, record, batch);
}

static void apply_stackshot(struct kperf_decoder *decoder, struct batch *batch)
{
    kperf_waits_take_stackshot(&decoder->waits, &decoder->shot, decoder->shot_pid,
                               decoder->options.timebase, batch);
    stackshot_release(&decoder->shot);
}

static void take(struct kperf_decoder *decoder, const struct kdebug_record *record,
                 struct batch *batch)
{
    uint32_t event = kdebug_event(record);
    if (event >> 24 == KDEBUG_SAMPLE >> 24) {
        struct cpu *cpu = cpu_at(decoder, record->cpu);
        if (cpu)
            take_kperf(decoder, cpu, record, batch);
    } else if (event >> 24 == KDEBUG_SWITCH >> 24) {
        take_switch(decoder, record, batch);
    } else if (event == KDEBUG_LOST) {
        decoder->status.losses++;
        skip_to(decoder, to_ns(decoder, record->time), true, batch);
    } else if (event == KDEBUG_COMMIT || event >> 16 == KDEBUG_RUN_LOOP_WAIT >> 16) {
        take_app(decoder, record, batch);
    } else if (event >> 24 == KDEBUG_LOST >> 24 || event >> 16 == KDEBUG_MAP >> 16) {
        take_message(decoder, record, batch);
    }
}

void kperf_decoder_feed(struct kperf_decoder *decoder, const void *records, size_t count,
                        struct batch *batch)
{
    for (size_t i = 0; i < count; i++) {
        struct kdebug_record record;
        memcpy(&record, (const char *)records + i * sizeof record, sizeof record);
        if (decoder->shot.time_ticks && record.time > decoder->shot.time_ticks)
            apply_stackshot(decoder, batch);
        take(decoder, &record, batch);
    }
    decoder->status.saw_too_many_threads = decoder->tasks.has_overflowed;
}

void kperf_decoder_gather_waits(struct kperf_decoder *decoder, enum wait_evidence_level level,
                                struct batch *batch)
{
    kperf_waits_set_level(&decoder->waits, level, decoder->now_ns, batch);
}

struct stackshot_need kperf_decoder_need_stackshot(const struct kperf_decoder *decoder)
{
    return kperf_waits_need(&decoder->waits, decoder->now_ns);
}

void kperf_decoder_do_without_stackshot(struct kperf_decoder *decoder, struct batch *batch)
{
    kperf_waits_do_without(&decoder->waits, decoder->now_ns, batch);
}

void kperf_decoder_take_stackshot(struct kperf_decoder *decoder, struct stackshot *shot,
                                  int32_t pid)
{
    stackshot_release(&decoder->shot);
    decoder->shot = *shot;
    decoder->shot_pid = pid;
}

void kperf_decoder_take_thread_map(struct kperf_decoder *decoder, const struct kdebug_thread *map,
                                   size_t count, struct batch *batch)
{
    kperf_tasks_take_thread_map(&decoder->tasks, map, count, batch);
}

void kperf_decoder_restart(struct kperf_decoder *decoder, int64_t time_ns, struct batch *batch)
{
    bool was_off =
        decoder->covered_ns != NOT_COVERING && time_ns - decoder->now_ns > RESTART_SLACK_NS;
    skip_to(decoder, time_ns, was_off, batch);
    decoder->covered_ns = decoder->now_ns;
}

void kperf_decoder_advance(struct kperf_decoder *decoder, int64_t time_ns, struct batch *batch)
{
    if (decoder->shot.time_ticks && time_ns >= to_ns(decoder, decoder->shot.time_ticks))
        apply_stackshot(decoder, batch);
    move_to(decoder, time_ns);
    expire(decoder, decoder->now_ns - USER_STACK_TIMEOUT_NS, batch);
    cover_until(decoder, decoder->now_ns, batch);
}

void kperf_decoder_finish(struct kperf_decoder *decoder, struct batch *batch)
{
    expire(decoder, INT64_MAX, batch);
    decoder->commits.open_count = 0;
    /* An interval does not include its end, and the last tick may lie right there. */
    cover_until(decoder, ++decoder->now_ns, batch);
    run_loops_flush(&decoder->run_loops, decoder->now_ns, batch);
    kperf_waits_finish(&decoder->waits, decoder->now_ns, batch);
}

int64_t kperf_decoder_now_ns(const struct kperf_decoder *decoder)
{
    return decoder->now_ns;
}

int64_t kperf_decoder_complete_ns(const struct kperf_decoder *decoder)
{
    const int64_t pending[] = {
        pending_stacks_oldest_ns(&decoder->stacks),
        kperf_tasks_oldest_ns(&decoder->tasks),
        commits_oldest_ns(&decoder->commits, decoder->now_ns),
        decoder->covered_ns == NOT_COVERING ? 0 : decoder->covered_ns,
    };
    int64_t complete_ns = decoder->now_ns;
    for (size_t i = 0; i < COUNT_OF(pending); i++)
        if (pending[i] < complete_ns)
            complete_ns = pending[i];
    return complete_ns;
}
