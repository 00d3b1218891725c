#include "collectors/log/window_server.h"

#include <string.h>

enum {
    MOST_BUFFERS = 8,
};

/* Apple's rule, for one process: the display may go on showing other apps' frames meanwhile. */
static void judge(const struct stalled_frame *frame, const struct context_owner *owner,
                  struct batch *batch)
{
    int64_t period_ns = frame->period_ns, start_ns = frame->lifetime.start_ns;
    if (!owner->has_drawn || frame->is_left_out)
        return;
    int64_t due_ns =
        time_later(start_ns + frame->buffer_count * period_ns, owner->previous_ns + period_ns);
    int64_t late_ns = frame->lifetime.end_ns - due_ns;
    if (late_ns < period_ns / 10 * 9)
        return;
    int64_t frames = (late_ns + period_ns / 2) / period_ns;
    batch_add(batch, EVENT_MARKER, due_ns, late_ns)->marker = (struct marker_event){
        .kind = MARKER_HITCH,
        .source = MARKED_BY_LOG,
        .pid = owner->pid,
        .frames = frames < UINT32_MAX ? (uint32_t)frames : UINT32_MAX,
        .lead_ns = due_ns - start_ns,
    };
}

static void close_frame(struct stalled_frame *frame, struct batch *batch)
{
    for (size_t i = 0; frame->period_ns && i < frame->owner_count; i++)
        judge(frame, &frame->owners[i], batch);
    *frame = (struct stalled_frame){0};
}

/* A frame's lines come in any order. */
static struct stalled_frame *frame_of(struct window_server *server, const struct signpost *signpost,
                                      struct batch *batch)
{
    uint64_t seed = signpost_number(signpost, "frame_seed");
    struct stalled_frame *found = NULL, *oldest = server->frames;
    for (struct stalled_frame *frame = server->frames; frame < server->frames + STALLED_FRAME_LIMIT;
         frame++) {
        if (frame->heard_ns && frame->seed == seed)
            found = frame;
        if (frame->heard_ns < oldest->heard_ns)
            oldest = frame;
    }
    if (!found)
        close_frame(found = oldest, batch);
    found->seed = seed;
    found->heard_ns = time_later(signpost->time_ns, 1);
    return found;
}

static bool take_frame(struct window_server *server, const struct signpost *signpost,
                       struct batch *batch)
{
    struct range lifetime = signpost_interval(signpost);
    int64_t period_ns =
        timebase_ns(signpost->clock.timebase, signpost_number(signpost, "refresh_interval"));
    uint64_t buffer_count = signpost_number(signpost, "buffer_count");
    if (!range_length(lifetime) || period_ns < NS_PER_MS || period_ns > NS_PER_S ||
        buffer_count > MOST_BUFFERS)
        return false;
    struct stalled_frame *frame = frame_of(server, signpost, batch);
    frame->lifetime = lifetime;
    frame->period_ns = server->period_ns = period_ns;
    frame->buffer_count = (int64_t)buffer_count;
    int64_t previous_ns = log_clock_ns(signpost->clock, signpost_number(signpost, "prev_frame"));
    frame->is_left_out = signpost_number(signpost, "skip_request") != 0 ||
                         lifetime.start_ns > previous_ns - period_ns / 2;
    return true;
}

static void take_context(struct stalled_frame *frame, const struct signpost *signpost)
{
    int32_t pid = window_server_client(signpost);
    struct context_owner *owner = frame->owners;
    while (owner < frame->owners + frame->owner_count && owner->pid != pid)
        owner++;
    if (owner == frame->owners + CONTEXT_OWNER_LIMIT)
        return;
    frame->owner_count += owner == frame->owners + frame->owner_count;
    owner->pid = pid;
    owner->has_drawn |= signpost_number(signpost, "earliest_mct") != 0;
    owner->previous_ns =
        time_later(owner->previous_ns,
                   log_clock_ns(signpost->clock, signpost_number(signpost, "previous_mct")));
}

int32_t window_server_client(const struct signpost *signpost)
{
    uint64_t pid = signpost_number(signpost, "pid");
    return pid > 0 && pid <= INT32_MAX ? (int32_t)pid : PID_UNKNOWN;
}

bool window_server_take(struct window_server *server, const struct signpost *signpost,
                        bool is_watched, struct batch *batch)
{
    if (is_watched && strcmp(signpost->name, "ContextInfo") == 0)
        take_context(frame_of(server, signpost, batch), signpost);
    return strcmp(signpost->name, "FrameLifetime") == 0 && take_frame(server, signpost, batch);
}

void window_server_flush(struct window_server *server, int64_t before_ns, struct batch *batch)
{
    for (size_t i = 0; i < STALLED_FRAME_LIMIT; i++)
        if (server->frames[i].heard_ns && server->frames[i].heard_ns < before_ns)
            close_frame(&server->frames[i], batch);
}
