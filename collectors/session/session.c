/*
 * Callbacks and session_ functions only note what has happened, and ask for advance(). That alone
 * decides what to start or stop next, from a turn of the loop of its own.
 */
#include "collectors/session/session.h"
#include "collectors/annotate/inlines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "collectors/session/facts.h"
#include "collectors/session/state.h"
#include "core/base/hash.h"

enum {
    TICK_MS = 100,
    HURRY_MS = 1200, /* after STOP_NOW, sources have a second; then the symbolizer gets no more */
    CHILD_CHECK_TICKS = 5,
    NOTICES_REMEMBERED = 1024,
};

static void advance(uv_idle_t *advancer);

static void ask_to_advance(void *context)
{
    struct session *session = context;
    if (!session->status.has_ended)
        uv_idle_start(&session->advancer, advance);
}

static void call_hook(const struct session *session, void (*hook)(void *context))
{
    if (hook)
        hook(session->hooks.context);
}

static void update_fullness(struct session *session)
{
    session->is_full = session->is_held || symbolize_queue_is_full(session->queue);
}

static void enqueue(struct session *session, struct batch *batch)
{
    symbolize_queue_add(session->queue, batch);
    update_fullness(session);
}

/* Each run of --repeat starts its sources afresh, and they would all say the same again. */
static bool is_news(struct session *session, const char *notice)
{
    uint64_t key = hash_text(notice), start = map_get(&session->notices, key);
    if (!start && session->notices.count < NOTICES_REMEMBERED)
        map_put(&session->notices, key, session->starts);
    return !start || start == session->starts;
}

static void on_symbolized(void *context, const struct batch *batch)
{
    struct session *session = context;
    const struct session_hooks *hooks = &session->hooks;
    update_fullness(session);
    run_add(session->run, batch);
    for (size_t i = 0; i < batch->event_count && hooks->notice; i++)
        if (batch->events[i].kind == EVENT_NOTICE && is_news(session, batch->events[i].notice))
            hooks->notice(hooks->context, batch->events[i].notice);
    if (hooks->batch)
        hooks->batch(hooks->context, batch);
    if (symbolize_queue_is_empty(session->queue))
        ask_to_advance(session);
}

static void on_inlines(void *context, struct batch *batch)
{
    enqueue(context, batch);
}

static void note_end_of_sampling(struct session *session)
{
    if (session->starts && !session->end_ns)
        session->end_ns = os_now_ns();
}

static void set_phase(void *context, const char *text)
{
    struct session *session = context;
    char *phase = session->status.phase;
    if (strncmp(phase, text ? text : "", sizeof session->status.phase - 1) == 0)
        return;
    snprintf(phase, sizeof session->status.phase, "%s", text ? text : "");
    session->status_changed = true;
    ask_to_advance(session);
}

static void set_target_exited(struct session *session, bool has_exited)
{
    session->status_changed |= session->status.target_exited != has_exited;
    session->status.target_exited = has_exited;
    session->status.exit_status = has_exited ? session->target->exit_status : 0;
}

static void fail(struct session *session, const struct error *error)
{
    if (!session->status.has_failed)
        session->status.error = *error;
    session->status.has_failed = true;
    session_stop(session, STOP_FINISH);
}

/* The sampler has given nothing. Another may do better. */
static int replace_sampler(struct session *session, const char *reason, struct error *error)
{
    const char *name = session->choice.source->name;
    if (sampler_choice_move_on(&session->choice, reason, error) != 0)
        return -1;
    enqueue(session, facts_notice("using %s in place of %s: %s", session->choice.source->name, name,
                                  reason));
    return 0;
}

static void handle_failure(struct session *session, const struct error *failure)
{
    struct error error = *failure, ignored;
    struct target *target = session->target;
    if (session->waits == WAITS_ON_TRIAL) {
        session->waits = WAITS_UNCHANGED;
        session->request.gathers_waits = false;
        enqueue(session, facts_notice("going on without waits: %s", failure->text));
        return;
    }
    bool is_gone =
        session->stage == STAGE_RUNNING && target->type->poll(target, &ignored) == PRESENCE_GONE;
    if (is_gone && target->is_followed)
        enqueue(session, facts_notice("%s", failure->text));
    else if (is_gone || session->stage != STAGE_RUNNING || session->has_samples ||
             replace_sampler(session, failure->text, &error) != 0)
        fail(session, &error);
}

static void on_batch(void *context, struct batch *batch)
{
    struct session *session = context;
    sampler_watchdog_hear(&session->watchdog, batch);
    session->has_samples |= session->watchdog.has_samples;
    enqueue(session, batch);
}

static void on_duration(uv_timer_t *timer)
{
    session_stop(timer->data, STOP_FINISH);
}

static void release_target(struct session *session)
{
    session->was_released = true;
    if (session->target->type->release)
        session->target->type->release(session->target);
}

static void suspend_target(struct session *session)
{
    if (session->target->type->suspend && session->stage == STAGE_RUNNING)
        session->target->type->suspend(session->target);
}

static void on_ready(void *context)
{
    struct session *session = context;
    session->sampler = SAMPLER_READY;
    if (session->waits == WAITS_ON_TRIAL)
        session->waits = WAITS_UNCHANGED;
    if (session->stage != STAGE_RUNNING || session->request.target == TARGET_FILE)
        return;
    if (session->pause == PAUSE_NONE)
        release_target(session);
    if (session->request.duration_ns && !uv_is_active((uv_handle_t *)&session->deadline)) {
        uv_update_time(session->loop);
        uv_timer_start(&session->deadline, on_duration,
                       (uint64_t)((session->request.duration_ns + NS_PER_MS - 1) / NS_PER_MS), 0);
    }
}

static void on_group_ended(void *context, const struct error *error)
{
    struct session *session = context;
    enum sampler_state was = session->sampler;
    bool was_expected = was == SAMPLER_RESTARTING || session->pause != PAUSE_NONE ||
                        session->stage != STAGE_RUNNING;
    /* A command that is still held would wait for ever. */
    static const struct error too_soon = {"the source ended before it began to sample"};
    if (!error && !was_expected && was == SAMPLER_STARTING &&
        session->request.target == TARGET_COMMAND && session->presence == PRESENCE_HERE)
        error = &too_soon;
    session->group = NULL;
    session->sampler = SAMPLER_IDLE;
    set_phase(session, NULL);
    if (error && was != SAMPLER_RESTARTING) {
        handle_failure(session, error);
    } else if (session->target->pid == PID_UNKNOWN && !was_expected) {
        set_target_exited(session, session->request.target == TARGET_PROCESS);
        session_stop(session, STOP_FINISH);
    } else if (!was_expected) {
        session->sampler = SAMPLER_SAW_EXIT;
    }
    ask_to_advance(session);
}

static int start_group(struct session *session, struct error *error)
{
    struct sink sink = {.context = session,
                        .batch = on_batch,
                        .full = &session->is_full,
                        .phase = set_phase,
                        .ready = on_ready,
                        .ended = on_group_ended};
    if (session->waits == WAITS_REQUESTED) {
        session->waits = WAITS_ON_TRIAL;
        session->request.gathers_waits = true;
    }
    session->request.hitches |= session->wants_hitches;
    session->watchdog = (struct sampler_watchdog){0};
    struct subject subject = {
        .pid = session->target->pid,
        .has_children =
            session->request.target == TARGET_COMMAND && session->choice.source->follows_children,
    };
    session->group = source_group_start(session->loop, session->choice.source, &session->request,
                                        subject, &sink, error);
    session->sampler = session->group ? SAMPLER_STARTING : SAMPLER_IDLE;
    return session->group ? 0 : -1;
}

static void begin_sampling(struct session *session)
{
    struct error error;
    set_target_exited(session, false);
    set_phase(session, NULL);
    if (session->starts++ == 0)
        enqueue(session, facts_of_start());
    session->end_ns = 0;
    enqueue(session, facts_of_target(&session->request, session->target));
    if (start_group(session, &error) != 0) {
        handle_failure(session, &error);
        ask_to_advance(session);
    }
}

static void go_to_next_process(struct session *session)
{
    struct target *target = session->target;
    int pid = target->pid;
    bool has_next = target->type->next(target);
    session->sampler = SAMPLER_IDLE;
    session->was_released = false;
    set_target_exited(session, !has_next || target->is_followed);
    if (!has_next)
        session_stop(session, STOP_FINISH);
    else if (target->is_followed)
        enqueue(session, facts_notice("%s (%d) has exited; waiting for it to start again",
                                      target->name, pid));
    ask_to_advance(session);
}

static void follow_target(struct session *session)
{
    struct error error;
    enum presence presence = session->target->type->poll(session->target, &error);
    session->presence = presence;
    if (presence == PRESENCE_FAILED) {
        fail(session, &error);
    } else if (presence == PRESENCE_AWAITED) {
        error_set(&error, "waiting for %s to start", session->target->name);
        set_phase(session, error.text);
    } else if (presence == PRESENCE_HERE) {
        if (session->sampler == SAMPLER_IDLE)
            begin_sampling(session);
    } else if (session->group) {
        note_end_of_sampling(session);
        source_group_stop(session->group, STOP_FINISH);
    } else {
        go_to_next_process(session);
    }
}

static void pause_sampling(struct session *session)
{
    /* These hold nothing of ours in the kernel, and could not take up where they left off. */
    bool keeps_running =
        session->request.target == TARGET_FILE || session->request.single_recording;
    if (session->group && !keeps_running) {
        source_group_stop(session->group,
                          session->request.only_end_result ? STOP_FINISH : STOP_NOW);
    } else if (session->pause == PAUSE_REQUESTED) {
        session->pause = PAUSE_REACHED;
        suspend_target(session);
        call_hook(session, session->hooks.paused);
    }
}

static void close_handles(struct session *session)
{
    symbolize_queue_close(session->queue);
    inlines_close(session->inlines);
    map_release(&session->notices);
    uv_close((uv_handle_t *)&session->advancer, NULL);
    uv_close((uv_handle_t *)&session->ticker, NULL);
    uv_close((uv_handle_t *)&session->deadline, NULL);
}

/* Given time, a command lives until its last sample is named, which may need its memory. */
static void wind_down(struct session *session)
{
    struct target *target = session->target;
    bool is_quiet = !session->group && symbolize_queue_is_empty(session->queue);
    if (!is_quiet && session->stage != STAGE_ABORTING)
        return;
    bool is_gone = !target->type->end || target->type->end(target);
    if (!is_quiet || !is_gone ||
        !inlines_finish(session->inlines, session->stage == STAGE_ABORTING))
        return;
    if (!session->has_queued_end) {
        session->has_queued_end = true;
        enqueue(session, facts_of_end(session->run, target, session->end_ns));
        return;
    }
    close_handles(session);
    target->type->close(target);
    session->target = NULL;
    session->status.has_ended = true;
    session->status.phase[0] = '\0';
    session->status_changed = true;
}

static void advance(uv_idle_t *advancer)
{
    struct session *session = advancer->data;
    uv_idle_stop(advancer);
    if (session->pause != PAUSE_NONE)
        pause_sampling(session);
    if (session->stage != STAGE_RUNNING)
        wind_down(session);
    else if (session->pause == PAUSE_NONE)
        follow_target(session);
    if (session->stage == STAGE_RUNNING && symbolize_queue_is_empty(session->queue))
        inlines_poll(session->inlines);
    if (session->stage == STAGE_RUNNING && run_make_room(session->run))
        ask_to_advance(session);

    if (session->status_changed) {
        session->status_changed = false;
        call_hook(session, session->hooks.changed);
    }
    if (session->status.has_ended)
        call_hook(session, session->hooks.ended);
}

static void check_watchdog(struct session *session)
{
    int pid = session->target->pid;
    bool is_machine = session->request.target == TARGET_MACHINE && !session->request.device;
    sampler_watchdog_note_cpu(&session->watchdog, os_now_ns(),
                              is_machine ? session->watchdog.machine_cpu_ns
                                         : os_process_cpu_ns(pid));
    if (!sampler_watchdog_is_suspect(&session->watchdog, &session->request))
        return;
    struct error error;
    if (replace_sampler(session, "it gave no samples, though the target is busy", &error) == 0) {
        session->sampler = SAMPLER_RESTARTING;
        source_group_stop(session->group, STOP_NOW);
        return;
    }
    session->warned_of_silence = true;
    enqueue(
        session,
        facts_notice("%s gives no samples, though the target is busy; xctop --doctor may say why",
                     session->choice.source->name));
}

static void check_children(struct session *session)
{
    struct os_process child;
    if (session->request.target != TARGET_COMMAND || session->choice.source->follows_children ||
        !target_find_child(session->target->pid, &child))
        return;
    session->warned_of_children = true;
    enqueue(
        session,
        facts_notice("%s has started %s, but %s watches one process, so its children are missing; "
                     "sudo xctop --source kperf includes them",
                     session->target->name, child.name, session->choice.source->name));
}

static void on_tick(uv_timer_t *timer)
{
    struct session *session = timer->data;
    ask_to_advance(session);
    if (session->sampler != SAMPLER_READY || source_group_is_stopping(session->group))
        return;
    if (!session->warned_of_children && session->ticks++ % CHILD_CHECK_TICKS == 0)
        check_children(session);
    if (!session->warned_of_silence && !session->has_samples)
        check_watchdog(session);
}

static void on_output(void *context, const char *bytes, size_t size)
{
    const struct session *session = context;
    if (session->hooks.output)
        session->hooks.output(session->hooks.context, bytes, size);
}

static bool overhear(void *context, const char *line)
{
    const struct session *session = context;
    return session->group && source_group_overhear(session->group, line);
}

static int open_target(struct session *session, struct error *error)
{
    struct request *request = &session->request;
    struct target_hooks hooks = {.context = session,
                                 .changed = ask_to_advance,
                                 .output = on_output,
                                 .overhear = overhear,
                                 .output_is_full = session->hooks.output_is_full};
    if (sampler_choice_begin(&session->choice, request, error) != 0)
        return -1;
    session->target = request->target == TARGET_COMMAND
                          ? launch_open(session->loop, request, &hooks, error)
                          : attach_open(request, error);
    if (!session->target)
        return -1;
    return request->target == TARGET_FILE ? start_group(session, error) : 0;
}

bool session_input_is_stream(const char *path)
{
    struct stat status;
    int result = strcmp(path, "-") == 0 ? fstat(0, &status) : stat(path, &status);
    return result == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

struct session *session_start(uv_loop_t *loop, const struct request *request, struct run *run,
                              const struct session_hooks *hooks, struct error *error)
{
    struct session *session = xcalloc(1, sizeof *session);
    session->loop = loop;
    session->request = *request;
    session->hooks = *hooks;
    session->status.is_live =
        request->target != TARGET_FILE || session_input_is_stream(request->input);
    if (open_target(session, error) != 0) {
        session_free(session);
        return NULL;
    }
    session->run = run;
    session->queue = symbolize_queue_new(loop, &session->request, on_symbolized, session);
    session->inlines = inlines_new(loop, &session->request, run, on_inlines, session);
    uv_idle_init(loop, &session->advancer);
    uv_timer_init(loop, &session->ticker);
    uv_timer_init(loop, &session->deadline);
    session->advancer.data = session->ticker.data = session->deadline.data = session;
    if (request->target != TARGET_FILE) {
        enqueue(session, facts_of_target(request, session->target));
        if (session->target->is_followed && session->target->pid == PID_UNKNOWN)
            enqueue(session, facts_notice("no process is named %s; waiting for one to start",
                                          session->target->name));
        uv_timer_start(&session->ticker, on_tick, TICK_MS, TICK_MS);
    } else if (request->duration_ns && session->status.is_live) {
        uv_timer_start(&session->deadline, on_duration,
                       (uint64_t)(request->duration_ns / NS_PER_MS), 0);
    }
    ask_to_advance(session);
    return session;
}

const struct session_status *session_status(const struct session *session)
{
    return &session->status;
}

void session_hold(struct session *session, bool is_held)
{
    session->is_held = is_held;
    if (!session->status.has_ended)
        update_fullness(session);
}

static void on_hurry(uv_timer_t *timer)
{
    symbolize_queue_hurry(((struct session *)timer->data)->queue);
}

void session_stop(struct session *session, enum stop_mode mode)
{
    if (session->status.has_ended)
        return;
    if (session->stage == STAGE_RUNNING) {
        session->stage = STAGE_FINISHING;
        note_end_of_sampling(session);
        /* The sampler may still be handing over the last of a command that has ended by itself. */
        if (session->presence == PRESENCE_GONE)
            set_target_exited(session, true);
    }
    if (mode == STOP_NOW && session->stage != STAGE_ABORTING) {
        session->stage = STAGE_ABORTING;
        uv_timer_start(&session->deadline, on_hurry, HURRY_MS, 0);
    }
    if (session->group)
        source_group_stop(session->group, mode);
    ask_to_advance(session);
}

void session_pause(struct session *session)
{
    if (session->status.has_ended)
        return;
    if (session->pause == PAUSE_NONE)
        session->pause = PAUSE_REQUESTED;
    if (!session->choice.source->samples_stopped_threads)
        suspend_target(session);
    ask_to_advance(session);
}

void session_resume(struct session *session)
{
    if (session->status.has_ended)
        return;
    session->pause = PAUSE_NONE;
    if (session->group && source_group_is_stopping(session->group))
        session->sampler = SAMPLER_RESTARTING;
    bool must_not_be_held =
        session->was_released && session->choice.source->samples_stopped_threads;
    if (must_not_be_held || session->sampler == SAMPLER_READY)
        release_target(session);
    ask_to_advance(session);
}

void session_free(struct session *session)
{
    if (session && session->target)
        session->target->type->close(session->target);
    free(session);
}
