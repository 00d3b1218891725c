#include "collectors/xctrace/record_command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Saving may take this many times its patience, plus the recording's length, while it moves. */
    SAVE_LIMIT_FACTOR = 4,
};

static void watch_saving(struct recorder *recorder)
{
    int64_t patience_ns = recorder->policy->save_patience_ns;
    int64_t limit_ns = SAVE_LIMIT_FACTOR * patience_ns + range_length(recorder->window->range);
    call_watch(recorder->call, (struct call_watch){patience_ns, recorder->window->path, limit_ns});
}

static void begin(struct recorder *recorder, int64_t start_ns)
{
    int64_t length_ns = recorder->plan.length_ns;
    recorder->phase = RECORDER_WARMING_UP;
    recorder->window->range = (struct range){start_ns, start_ns};
    leak_claim(&recorder->window->leak);
    call_watch(recorder->call,
               (struct call_watch){length_ns ? length_ns + recorder->policy->save_patience_ns : 0});
}

/* Sampling is over, at the latest now. */
static void end_sampling(struct recorder *recorder)
{
    struct range *range = &recorder->window->range;
    if (recorder->phase == RECORDER_STARTING || range_length(*range))
        return;
    range->end_ns = os_now_ns();
    if (recorder->plan.length_ns && range_length(*range) > recorder->plan.length_ns)
        range->end_ns = range->start_ns + recorder->plan.length_ns;
}

static void notice_start(struct recorder *recorder, const char *text, int64_t now_ns)
{
    int64_t quiet_ns = recorder->policy->quiet_start_ns;
    if (!recorder->announced_ns && strstr(text, "Starting recording"))
        recorder->announced_ns = now_ns;
    if (strstr(text, "Ctrl-C to stop"))
        begin(recorder, now_ns);
    else if (recorder->announced_ns && strstr(text, "Reached specified time limit"))
        begin(recorder, now_ns - recorder->plan.length_ns);
    else if (recorder->announced_ns && strstr(text, "Target app exited"))
        begin(recorder, recorder->announced_ns);
    else if (recorder->announced_ns && recorder->plan.starts_quietly &&
             now_ns - recorder->announced_ns >= quiet_ns)
        begin(recorder, now_ns - quiet_ns / 2);
}

static void on_poll(void *context, const char *text)
{
    struct recorder *recorder = context;
    const struct xctrace_policy *policy = recorder->policy;
    int64_t now_ns = os_now_ns();
    enum verdict verdict = messages_judge(text);
    if (verdict == VERDICT_PROMPT) {
        call_abort(recorder->call);
        return;
    }
    if (recorder->phase == RECORDER_STARTING)
        notice_start(recorder, text, now_ns);
    if (recorder->phase == RECORDER_STARTING || recorder->phase == RECORDER_SAVING)
        return;

    if (strstr(text, "ending recording") || strstr(text, "Stopping recording") ||
        strstr(text, "Saving output file") || verdict == VERDICT_BUSY) {
        end_sampling(recorder);
        recorder->phase = RECORDER_SAVING;
        watch_saving(recorder);
    } else if (recorder->interrupted_ns &&
               now_ns - recorder->interrupted_ns >= policy->interrupt_pause_ns) {
        /* One that comes early is ignored. */
        recorder->interrupted_ns = now_ns;
        call_interrupt(recorder->call);
    } else if (now_ns - recorder->window->range.start_ns >= policy->warm_up_ns) {
        recorder->phase = RECORDER_SAMPLING;
    }
}

static const char *activity(const struct recorder *recorder)
{
    if (recorder->phase == RECORDER_STARTING)
        return "xctrace's start";
    return recorder->phase == RECORDER_SAVING ? "xctrace's saving" : "xctrace's recording";
}

static void settle_leak(const struct recorder *recorder, const char *text)
{
    struct window *window = recorder->window;
    window->leak.must_be_still = recorder->phase == RECORDER_STARTING;
    if (window->verdict == VERDICT_BUSY)
        leak_disown(&window->leak);
    else if (window->is_saved || (recorder->is_aborted && strstr(text, "Starting recording")))
        leak_claim(&window->leak);
}

/* The exit status says little: 54 and 2 can leave a good trace, and 0 a useless one. */
static void on_ended(void *context, const struct call_result *result)
{
    struct recorder *recorder = context;
    struct window *window = recorder->window;
    bool says_saved = strstr(result->text, "Output file saved");
    bool was_cut_short = result->signal || result->hung || recorder->is_aborted;
    recorder->call = NULL;
    window->lifetime.end = clock_pair_now();
    end_sampling(recorder);

    window->hung = result->hung;
    window->was_quiet = recorder->announced_ns && !strstr(result->text, "Ctrl-C to stop");
    window->verdict = messages_explain(result, result->hung ? activity(recorder) : "xctrace record",
                                       &window->complaint);
    window->has_errors = window->verdict == VERDICT_UNKNOWN
                             ? strstr(result->text, "[Error]") != NULL
                             : window->verdict > VERDICT_NO_HITCHES;
    window->has_hitches &= window->verdict != VERDICT_NO_HITCHES;
    window->is_saved = recorder->phase != RECORDER_STARTING && window->verdict != VERDICT_BUSY &&
                       (says_saved || !was_cut_short) && access(window->path, F_OK) == 0;
    settle_leak(recorder, result->text);
    recorder->ended(recorder->context);
}

static const char **add_option(const char **next, const char *option, const char *value)
{
    if (!value)
        return next;
    next[0] = option;
    next[1] = value;
    return next + 2;
}

int recorder_start(struct recorder *recorder, uv_loop_t *loop, struct error *error)
{
    const struct recording_plan *plan = &recorder->plan;
    char limit[32];
    int64_t ms = (plan->length_ns + NS_PER_MS - 1) / NS_PER_MS;
    snprintf(limit, sizeof limit, "%" PRId64 "%s", ms % 1000 ? ms : ms / 1000,
             ms % 1000 ? "ms" : "s");

    /* Never --launch: a time limit would kill the command. */
    const char *argv[20] = {plan->program, "record", "--no-prompt"};
    const char **next = add_option(argv + 3, "--template", plan->template);
    next = add_option(next, "--instrument", plan->adds_hitches ? "Hitches" : NULL);
    next = add_option(next, "--device", plan->device);
    next = add_option(next, "--time-limit", ms ? limit : NULL);
    next = add_option(next, "--output", recorder->window->path);
    next = add_option(next, "--attach", plan->attach);
    *next = plan->attach ? NULL : "--all-processes";

    recorder->phase = RECORDER_STARTING;
    recorder->announced_ns = recorder->interrupted_ns = 0;
    recorder->is_aborted = false;
    leak_expect(&recorder->window->leak);
    recorder->window->lifetime.start = clock_pair_now();
    recorder->call =
        call_start(loop, &(struct call_options){argv, recorder, on_poll, on_ended}, error);
    if (!recorder->call)
        return -1;
    call_watch(recorder->call, (struct call_watch){plan->start_patience_ns});
    return 0;
}

void recorder_stop(struct recorder *recorder, enum stop_mode mode, bool is_target_gone)
{
    if (!recorder->call)
        return;
    if (mode == STOP_NOW || recorder->phase == RECORDER_STARTING) {
        recorder->is_aborted = true;
        call_abort(recorder->call);
    } else if (recorder->phase != RECORDER_SAVING && !recorder->interrupted_ns) {
        end_sampling(recorder);
        recorder->interrupted_ns = os_now_ns();
        if (!is_target_gone)
            call_interrupt(recorder->call);
        call_watch(recorder->call, (struct call_watch){recorder->policy->save_patience_ns});
    }
}
