#include "tests/standins/scripted_sources.h"

#include <stdlib.h>

#include "collectors/source.h"
#include "core/base/text.h"
#include "tests/unit/support/support.h"

struct scripts scripts;

struct actor {
    const char *name;
    enum script script;
    int pid;
    struct sink sink;
    uv_timer_t timer;
    int64_t covered_ns; /* up to here; 0 until it is ready */
    bool is_stopping;
};

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void end(struct actor *actor, const struct error *error)
{
    buffer_printf(&scripts.log, "-%s ", actor->name);
    uv_close((uv_handle_t *)&actor->timer, on_closed);
    actor->sink.ended(actor->sink.context, error);
}

static void get_ready(struct actor *actor)
{
    struct batch *batch = batch_new();
    batch_add_fact(batch, FACT_SOURCE, actor->name, 0);
    batch_add_notice(batch, "hello from %s", actor->name);
    actor->sink.batch(actor->sink.context, batch);
    if (scripts.before_ready)
        scripts.before_ready(actor->pid);
    actor->covered_ns = os_now_ns();
    actor->sink.ready(actor->sink.context);
}

static void cover(struct actor *actor)
{
    struct batch *batch = batch_new();
    int64_t now_ns = os_now_ns();
    batch_add(batch, EVENT_COVERED, actor->covered_ns, now_ns - actor->covered_ns);
    if (actor->script != SCRIPT_SILENT)
        add_sample(batch, actor->covered_ns, 100, actor->name);
    actor->covered_ns = now_ns;
    actor->sink.batch(actor->sink.context, batch);
}

static void act(uv_timer_t *timer)
{
    struct actor *actor = timer->data;
    if (actor->script == SCRIPT_FAILS)
        end(actor, &(struct error){"it failed early"});
    else if (actor->script == SCRIPT_QUITS || (!actor->covered_ns && actor->is_stopping))
        end(actor, NULL);
    else if (!actor->covered_ns)
        get_ready(actor);
    else {
        cover(actor);
        if (actor->script == SCRIPT_BREAKS || actor->is_stopping)
            end(actor, actor->is_stopping ? NULL : &(struct error){"it broke"});
    }
}

static void *start(const char *name, enum script script, uv_loop_t *loop, struct subject subject,
                   const struct sink *sink, struct error *error)
{
    if (script == SCRIPT_REFUSES) {
        error_set(error, "%s will not start", name);
        return NULL;
    }
    struct actor *actor = xmalloc(sizeof *actor);
    *actor = (struct actor){.name = name, .script = script, .pid = subject.pid, .sink = *sink};
    buffer_printf(&scripts.log, "+%s ", name);
    uv_timer_init(loop, &actor->timer);
    actor->timer.data = actor;
    uv_timer_start(&actor->timer, act, scripts.ready_delay_ms, 10);
    return actor;
}

static void stop(void *source, enum stop_mode mode)
{
    (void)mode;
    ((struct actor *)source)->is_stopping = true;
}

static bool overhear(void *source, const char *line)
{
    return text_starts_with(line, ((struct actor *)source)->name);
}

static const char *hitches_option(const struct request *request)
{
    return request->hitches ? "--hitches" : NULL;
}

#define SCRIPTED_SOURCE(which, ...)                                                            \
    static int probe_##which(const struct request *request, struct error *error)               \
    {                                                                                          \
        (void)request;                                                                         \
        return scripts.which == SCRIPT_ABSENT ? error_set(error, "no " #which "; get it") : 0; \
    }                                                                                          \
    static void *start_##which(uv_loop_t *loop, const struct request *request,                 \
                               struct subject subject, const struct sink *sink,                \
                               struct error *error)                                            \
    {                                                                                          \
        (void)request;                                                                         \
        return start(#which, scripts.which, loop, subject, sink, error);                       \
    }                                                                                          \
    static const struct source_type scripted_##which = {__VA_ARGS__, .probe = probe_##which,   \
                                                        .start = start_##which, .stop = stop,  \
                                                        .overhear = overhear}

SCRIPTED_SOURCE(kperf, .name = "kperf", .follows_children = true);
SCRIPTED_SOURCE(xctrace, .name = "xctrace", .required_by = hitches_option);
SCRIPTED_SOURCE(sample, .name = "sample", .samples_stopped_threads = true);
SCRIPTED_SOURCE(perf, .name = "perf", .follows_children = true);
SCRIPTED_SOURCE(cpu, .name = "cpu");
SCRIPTED_SOURCE(frame_feed, .name = "frame_feed");
SCRIPTED_SOURCE(metal_hud, .name = "metal_hud");
SCRIPTED_SOURCE(bundle, .name = "bundle");
SCRIPTED_SOURCE(file, .name = "file");

const struct source_table scripted_sources = {
    .samplers = {&scripted_kperf, &scripted_xctrace, &scripted_sample, &scripted_perf},
    .inputs = {&scripted_bundle, &scripted_file},
    .monitors = {&scripted_cpu, &scripted_frame_feed, &scripted_metal_hud},
};
