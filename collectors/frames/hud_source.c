/* Takes the Metal HUD's lines out of a launched command's standard error. */
#include <stdlib.h>
#include <time.h>

#include "collectors/frames/hud.h"
#include "collectors/source.h"

enum {
    POLL_MS = 250,
};

struct listener {
    struct sink sink;
    uv_timer_t timer;
    struct hud hud;
};

static void hand_over(struct listener *listener, struct batch *batch)
{
    if (batch->event_count > 0)
        listener->sink.batch(listener->sink.context, batch);
    else
        batch_free(batch);
}

static bool hud_overhear(void *source, const char *line)
{
    struct listener *listener = source;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    struct arrival arrival = {os_now_ns(), wall.tv_sec * NS_PER_S + wall.tv_nsec};
    struct batch *batch = batch_new();
    bool is_ours = hud_add_line(&listener->hud, line, arrival, batch);
    hand_over(listener, batch);
    return is_ours;
}

static void look_for_gap(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    struct batch *batch = batch_new();
    hud_note_time(&listener->hud, os_now_ns(), batch);
    hand_over(listener, batch);
}

static void listener_free(uv_handle_t *timer)
{
    free(timer->data);
}

static void end(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    struct batch *batch = batch_new();
    hud_note_time(&listener->hud, os_now_ns(), batch);
    cadence_finish(&listener->hud.cadence, batch);
    hand_over(listener, batch);
    uv_close((uv_handle_t *)timer, listener_free);
    listener->sink.ended(listener->sink.context, NULL);
}

static void *hud_start(uv_loop_t *loop, const struct request *request, struct subject subject,
                       const struct sink *sink, struct error *error)
{
    (void)subject, (void)error;
    struct listener *listener = xcalloc(1, sizeof *listener);
    listener->sink = *sink;
    hud_init(&listener->hud, request->fps, os_now_ns());
    uv_timer_init(loop, &listener->timer);
    listener->timer.data = listener;
    uv_timer_start(&listener->timer, look_for_gap, POLL_MS, POLL_MS);
    return listener;
}

static void hud_stop(void *source, enum stop_mode mode)
{
    (void)mode;
    uv_timer_start(&((struct listener *)source)->timer, end, 0, 0);
}

static int hud_probe(const struct request *request, struct error *error)
{
    if (!request->metal_hud || request->target != TARGET_COMMAND)
        return error_set(error, "Metal's frames need --metal-hud, and an app that xctop launches");
    return 0;
}

const struct source_type metal_hud_source = {
    .name = "metal-hud",
    .probe = hud_probe,
    .start = hud_start,
    .stop = hud_stop,
    .overhear = hud_overhear,
};
