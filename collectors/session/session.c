/*
 * Callbacks and session_ functions only note what has happened, and ask for advance(). That alone
 * decides what to start or stop next, from a turn of the loop of its own.
 */
#include "collectors/session/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "collectors/session/journal.h"
#include "collectors/session/sampler_choice.h"
#include "collectors/session/sampler_watchdog.h"
#include "collectors/session/source_group.h"
#include "collectors/target/target.h"

enum {
    TICK_MS = 100,
    HURRY_MS = 1200, /* after STOP_NOW, sources have a second; then the symbolizer gets no more */
    CHILD_CHECK_TICKS = 5,
};

struct session {
    uv_loop_t *loop;
    struct request request;
    struct session_hooks hooks;
    struct session_status status;
    bool status_changed;

    struct journal *journal;
    struct target *target;
    enum presence presence; /* at the last poll */
    struct sampler_choice choice;
    struct source_group *group;       /* NULL while no sampler runs */
    struct sampler_watchdog watchdog; /* of the latest source group */
    bool has_samples;                 /* from any source group */
    bool is_ready;                    /* the source group is sampling */
    bool was_released;                /* the present process is past the hold at its start */
    bool awaits_exit;                 /* the sampler saw the target go, and we have yet to */
    bool is_being_replaced; /* the source group is stopping, and the choice has moved on */
    bool warned_of_silence, warned_of_children;

    bool is_stopping, is_hurried;
    bool wants_pause, is_paused;

    uv_idle_t advancer;
    uv_timer_t ticker, deadline;
    unsigned ticks;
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
    journal_notice(session->journal, "using %s in place of %s: %s", session->choice.source->name,
                   name, reason);
    return 0;
}

static void handle_failure(struct session *session, const struct error *failure)
{
    struct error error = *failure, ignored;
    struct target *target = session->target;
    bool is_gone = !session->is_stopping && target->type->poll(target, &ignored) == PRESENCE_GONE;
    if (is_gone && target->is_followed)
        journal_notice(session->journal, "%s", failure->text);
    else if (is_gone || session->is_stopping || session->has_samples ||
             replace_sampler(session, failure->text, &error) != 0)
        fail(session, &error);
}

static void on_batch(void *context, struct batch *batch)
{
    struct session *session = context;
    sampler_watchdog_hear(&session->watchdog, batch);
    session->has_samples |= session->watchdog.has_samples;
    journal_add(session->journal, batch);
}

static bool is_full(void *context)
{
    return journal_is_full(((struct session *)context)->journal);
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
    if (session->target->type->suspend && !session->is_stopping)
        session->target->type->suspend(session->target);
}

static void on_ready(void *context)
{
    struct session *session = context;
    session->is_ready = true;
    if (session->is_stopping || session->request.target == TARGET_FILE)
        return;
    if (!session->wants_pause)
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
    bool was_expected = session->is_being_replaced || session->wants_pause || session->is_stopping;
    /* A command that is still held would wait for ever. */
    static const struct error too_soon = {"the source ended before it began to sample"};
    if (!error && !was_expected && !session->is_ready &&
        session->request.target == TARGET_COMMAND && session->presence == PRESENCE_HERE)
        error = &too_soon;
    session->group = NULL;
    session->is_ready = false;
    set_phase(session, NULL);
    if (error && !session->is_being_replaced) {
        handle_failure(session, error);
    } else if (session->target->pid == PID_UNKNOWN && !was_expected) {
        set_target_exited(session, session->request.target == TARGET_PROCESS);
        session_stop(session, STOP_FINISH);
    } else {
        session->awaits_exit = !was_expected;
    }
    session->is_being_replaced = false;
    ask_to_advance(session);
}

static int start_group(struct session *session, struct error *error)
{
    struct sink sink = {.context = session,
                        .batch = on_batch,
                        .is_full = is_full,
                        .phase = set_phase,
                        .ready = on_ready,
                        .ended = on_group_ended};
    session->watchdog = (struct sampler_watchdog){0};
    session->group = source_group_start(session->loop, session->choice.source, &session->request,
                                        (struct subject){session->target->pid}, &sink, error);
    return session->group ? 0 : -1;
}

static void begin_sampling(struct session *session)
{
    struct error error;
    set_target_exited(session, false);
    set_phase(session, NULL);
    journal_begin_sampling(session->journal, session->target);
    if (start_group(session, &error) != 0) {
        handle_failure(session, &error);
        ask_to_advance(session);
    }
}

static void turn_to_next_process(struct session *session)
{
    struct target *target = session->target;
    int pid = target->pid;
    bool has_next = target->type->next(target);
    session->awaits_exit = session->was_released = false;
    set_target_exited(session, !has_next || target->is_followed);
    if (!has_next)
        session_stop(session, STOP_FINISH);
    else if (target->is_followed)
        journal_notice(session->journal, "%s (%d) has exited; waiting for it to start again",
                       target->name, pid);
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
        if (!session->group && !session->awaits_exit)
            begin_sampling(session);
    } else if (session->group) {
        journal_end_sampling(session->journal);
        source_group_stop(session->group, STOP_FINISH);
    } else {
        turn_to_next_process(session);
    }
}

static void pause_sampling(struct session *session)
{
    /* These hold nothing of ours in the kernel, and could not take up where they left off. */
    bool runs_on = session->request.target == TARGET_FILE || session->request.xctrace.keep_path;
    if (session->group && !runs_on) {
        source_group_stop(session->group,
                          session->request.only_end_result ? STOP_FINISH : STOP_NOW);
    } else if (!session->is_paused) {
        session->is_paused = true;
        suspend_target(session);
        call_hook(session, session->hooks.paused);
    }
}

static void close_handles(struct session *session)
{
    journal_close(session->journal);
    uv_close((uv_handle_t *)&session->advancer, NULL);
    uv_close((uv_handle_t *)&session->ticker, NULL);
    uv_close((uv_handle_t *)&session->deadline, NULL);
}

/* Given time, a command lives until its last sample is named, which may need its memory. */
static void wind_down(struct session *session)
{
    struct target *target = session->target;
    bool is_quiet = !session->group && journal_is_empty(session->journal);
    if (!is_quiet && !session->is_hurried)
        return;
    bool is_gone = !target->type->end || target->type->end(target);
    if (!is_quiet || !is_gone || !journal_finish(session->journal))
        return;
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
    if (session->wants_pause)
        pause_sampling(session);
    if (session->is_stopping)
        wind_down(session);
    else if (!session->wants_pause)
        follow_target(session);

    if (session->status_changed) {
        session->status_changed = false;
        call_hook(session, session->hooks.changed);
    }
    if (session->status.has_ended)
        call_hook(session, session->hooks.ended);
}

static void check_silence(struct session *session)
{
    int pid = session->target->pid;
    bool is_machine = session->request.target == TARGET_MACHINE && !session->request.xctrace.device;
    sampler_watchdog_note_cpu(&session->watchdog, os_now_ns(),
                              is_machine ? session->watchdog.machine_cpu_ns
                                         : os_process_cpu_ns(pid));
    if (!sampler_watchdog_is_suspect(&session->watchdog, &session->request))
        return;
    struct error error;
    if (replace_sampler(session, "it gave no samples, though the target is busy", &error) == 0) {
        session->is_being_replaced = true;
        source_group_stop(session->group, STOP_NOW);
        return;
    }
    session->warned_of_silence = true;
    journal_notice(session->journal,
                   "%s gives no samples, though the target is busy; xctop --doctor may say why",
                   session->choice.source->name);
}

static void check_children(struct session *session)
{
    struct os_process child;
    if (session->request.target != TARGET_COMMAND ||
        sampler_choice_covers_children(&session->choice) ||
        !target_find_child(session->target->pid, &child))
        return;
    session->warned_of_children = true;
    journal_notice(session->journal,
                   "%s has started %s, but %s watches one process, so its children are missing; "
                   "sudo xctop --source kperf includes them",
                   session->target->name, child.name, session->choice.source->name);
}

static void on_tick(uv_timer_t *timer)
{
    struct session *session = timer->data;
    ask_to_advance(session);
    if (!session->is_ready || source_group_is_stopping(session->group))
        return;
    if (!session->warned_of_children && session->ticks++ % CHILD_CHECK_TICKS == 0)
        check_children(session);
    if (!session->warned_of_silence && !session->has_samples)
        check_silence(session);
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
    struct target_hooks hooks = {session, ask_to_advance, on_output, overhear};
    if (sampler_choice_begin(&session->choice, request, error) != 0)
        return -1;
    session->target = request->target == TARGET_COMMAND
                          ? launch_open(session->loop, request, &hooks, error)
                          : attach_open(request, error);
    if (!session->target)
        return -1;
    return request->target == TARGET_FILE ? start_group(session, error) : 0;
}

static bool is_stream(const char *path)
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
    session->status.is_live = request->target != TARGET_FILE || is_stream(request->input);
    if (open_target(session, error) != 0) {
        session_free(session);
        return NULL;
    }
    session->journal =
        journal_open(loop, &session->request, run, &session->hooks, ask_to_advance, session);
    uv_idle_init(loop, &session->advancer);
    uv_timer_init(loop, &session->ticker);
    uv_timer_init(loop, &session->deadline);
    session->advancer.data = session->ticker.data = session->deadline.data = session;
    if (request->target != TARGET_FILE) {
        journal_state_target(session->journal, session->target);
        if (session->target->is_followed && session->target->pid == PID_UNKNOWN)
            journal_notice(session->journal, "no process is named %s; waiting for one to start",
                           session->target->name);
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

static void on_hurry(uv_timer_t *timer)
{
    journal_hurry(((struct session *)timer->data)->journal);
}

void session_stop(struct session *session, enum stop_mode mode)
{
    if (session->status.has_ended)
        return;
    if (!session->is_stopping) {
        session->is_stopping = true;
        journal_end_sampling(session->journal);
        /* The sampler may still be handing over the last of a command that has ended by itself. */
        if (session->presence == PRESENCE_GONE)
            set_target_exited(session, true);
    }
    if (mode == STOP_NOW && !session->is_hurried) {
        session->is_hurried = true;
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
    session->wants_pause = true;
    if (!sampler_choice_counts_stopped_threads(&session->choice))
        suspend_target(session);
    ask_to_advance(session);
}

void session_resume(struct session *session)
{
    if (session->status.has_ended)
        return;
    session->wants_pause = session->is_paused = false;
    bool source_group_is_ending = session->group && source_group_is_stopping(session->group);
    bool must_not_be_held =
        session->was_released && sampler_choice_counts_stopped_threads(&session->choice);
    session->is_being_replaced |= source_group_is_ending;
    if (must_not_be_held || (session->is_ready && !source_group_is_ending))
        release_target(session);
    ask_to_advance(session);
}

void session_free(struct session *session)
{
    if (session && session->target)
        session->target->type->close(session->target);
    free(session);
}
