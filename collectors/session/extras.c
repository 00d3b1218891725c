/* What a key can turn on while the run goes on. */
#include "collectors/log/source.h"
#include "collectors/session/state.h"

static void restart_sources(struct session *session)
{
    if (session->group && !source_group_is_stopping(session->group)) {
        session->sampler = SAMPLER_RESTARTING;
        source_group_stop(session->group, STOP_FINISH);
    }
}

bool session_gathers_waits(const struct session *session)
{
    if (session->request.target == TARGET_FILE)
        return session->run->facts[FACT_WAITS].number != 0;
    return session->request.gathers_waits || session->waits == WAITS_REQUESTED;
}

const char *session_gather_waits(struct session *session)
{
    if (session_gathers_waits(session))
        return NULL;
    if (session->request.target == TARGET_FILE)
        return "this file holds no waits; record with --waiting";
    if (session->stage != STAGE_RUNNING)
        return "this run has ended without waits; start it with --waiting";
    if (session->request.event)
        return "a wait has no hardware events; leave out -e";
    if (session->request.single_recording)
        return "a .trace is recorded in one piece; start it with --waiting";
    session->waits = WAITS_REQUESTED;
    restart_sources(session);
    return NULL;
}

const char *session_watch_hitches(struct session *session)
{
    if (session->request.target == TARGET_FILE || session->stage != STAGE_RUNNING)
        return "this run is over";
    if (session->request.hitches || session->wants_hitches ||
        session->choice.source == &xctrace_source)
        return "they are being watched already";
    if (session->choice.source != &kperf_source || !log_has_frames(&session->request))
        return "that takes sudo and macOS 15; before that, start with --hitches";
    session->wants_hitches = true;
    restart_sources(session);
    return NULL;
}
