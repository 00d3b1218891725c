#include "tests/unit/support/xctrace_rig.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/os/tempdir.h"
#include "core/base/text.h"

enum {
    WATCH_MS = 5,
    PATIENCE_MS = 90 * 1000,
};

struct owned_rig {
    struct rig rig;
    struct tempdir scratch;
    char *program;
    uv_timer_t watcher;
    uint64_t start_ms;
};

int rig_open(void **state)
{
    struct owned_rig *owned = xcalloc(1, sizeof *owned);
    struct rig *rig = &owned->rig;
    assert_int_equal(tempdir_open(&owned->scratch, "/tmp", &rig->error), 0);
    rig->folder = owned->scratch.path;
    setenv("TMPDIR", rig->folder, 1);
    rig->ktrace_folder = xasprintf("%s/T", rig->folder);
    assert_int_equal(mkdir(rig->ktrace_folder, 0700), 0);
    setenv("XCTOP_KTRACE_DIR", rig->ktrace_folder, 1);
    owned->program = xasprintf("%s/../standins/xctrace", getenv("XCTOP_FIXTURES"));
    rig->request = (struct request){.target = TARGET_PROCESS, .xctrace.program = owned->program};
    rig->pid = getpid();
    rig->wanted_windows = 1;
    rig->stop_mode = STOP_NOW;

    rig->policy = xctrace_default_policy;
    rig->policy.first_window_ns = rig->policy.window_ns = 100 * NS_PER_MS;
    rig->policy.retry_pause_ns = rig->policy.stray_pause_ns = 0;
    rig->policy.disk_reserve_bytes = 0;
    *state = rig;
    return 0;
}

int rig_close(void **state)
{
    struct owned_rig *owned = *state;
    struct rig *rig = &owned->rig;
    tempdir_close(&owned->scratch);
    buffer_release(&rig->leaves);
    buffer_release(&rig->notices);
    buffer_release(&rig->phases);
    buffer_release(&rig->log);
    free(rig->ktrace_folder);
    free(owned->program);
    free(owned);
    return 0;
}

static void note_event(struct rig *rig, const struct event *event)
{
    rig->samples += event->kind == EVENT_SAMPLE;
    rig->hitches += event->kind == EVENT_MARKER && event->marker.kind == MARKER_HITCH;
    rig->losses += event->kind == EVENT_LOSS;
    rig->frame_watches += event->kind == EVENT_FRAMES;
    if (event->kind == EVENT_NOTICE)
        buffer_printf(&rig->notices, "%s\n", event->notice);
}

static void on_batch(void *context, struct batch *batch)
{
    struct rig *rig = context;
    for (size_t i = 0; i < batch->event_count; i++)
        note_event(rig, &batch->events[i]);
    if (batch->frame_count)
        buffer_printf(&rig->leaves, "%s ", batch->frames[0].name);
    if (batch->frame_count && ++rig->windows == rig->wanted_windows)
        rig_stop(rig);
    if (batch->frame_count && rig->watch && !rig->is_stopped)
        rig->watch(rig);
    batch_free(batch);
}

static void on_phase(void *context, const char *text)
{
    buffer_printf(&((struct rig *)context)->phases, "%s\n", text ? text : "");
}

static void on_ready(void *context)
{
    ((struct rig *)context)->is_ready = true;
}

static void on_ended(void *context, const struct error *error)
{
    struct owned_rig *owned = context;
    assert_false(owned->rig.has_ended);
    owned->rig.has_ended = true;
    error_set(&owned->rig.error, "%s", error ? error->text : "");
    uv_close((uv_handle_t *)&owned->watcher, NULL);
}

static void on_watch(uv_timer_t *timer)
{
    struct owned_rig *owned = timer->data;
    assert_true(uv_now(timer->loop) - owned->start_ms < PATIENCE_MS);
    if (owned->rig.watch && !owned->rig.is_stopped)
        owned->rig.watch(&owned->rig);
}

void rig_stop(struct rig *rig)
{
    rig->is_stopped = true;
    xctrace_source.stop(rig->source, rig->stop_mode);
}

void rig_run(struct rig *rig, const char *records, const char *exports)
{
    struct owned_rig *owned = (struct owned_rig *)rig;
    struct sink sink = {
        .context = rig, .batch = on_batch, .phase = on_phase, .ready = on_ready, .ended = on_ended};
    uv_loop_t loop;
    setenv("XCTRACE_RECORDS", records, 1);
    setenv("XCTRACE_EXPORTS", exports, 1);
    assert_int_equal(uv_loop_init(&loop), 0);
    uv_timer_init(&loop, &owned->watcher);
    owned->watcher.data = owned;
    owned->start_ms = uv_now(&loop);
    uv_timer_start(&owned->watcher, on_watch, WATCH_MS, WATCH_MS);
    rig->source = xctrace_start_with(&rig->policy, &loop, &rig->request,
                                     (struct subject){.pid = rig->pid}, &sink, &rig->error);
    assert_non_null(rig->source);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_int_equal(rig_logged(rig, "overlaps"), 0);
    assert_int_equal(count_entries(rig->folder, "xctop"), 0);
}

unsigned rig_logged(struct rig *rig, const char *part)
{
    char *path = xasprintf("%s/xctrace.log", rig->folder);
    FILE *file = fopen(path, "r");
    free(path);
    buffer_release(&rig->log);
    for (char line[4096]; file && fgets(line, sizeof line, file);)
        buffer_add_text(&rig->log, line);
    if (file)
        fclose(file);
    unsigned count = 0;
    for (const char *next = buffer_text(&rig->log); (next = strstr(next, part)); next++)
        count++;
    return count;
}

unsigned count_entries(const char *folder, const char *prefix)
{
    unsigned count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += text_starts_with(entry->d_name, prefix);
    if (listing)
        closedir(listing);
    return count;
}
