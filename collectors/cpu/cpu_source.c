#include "collectors/cpu/cpu_source.h"

#include <math.h>
#include <stdlib.h>

#include "collectors/cpu/gauge.h"
#include "collectors/cpu/powermetrics.h"
#include "collectors/os/worker.h"

/* IOReport costs 5 to 10 ms of CPU a reading, which rules out a much shorter interval. */
#define INTERVAL_NS (500 * NS_PER_MS)
#define FIRST_INTERVAL_NS (100 * NS_PER_MS)

/* In less time than a few of the scheduler's ticks, a load means nothing. */
#define SHORTEST_INTERVAL_NS (30 * NS_PER_MS)

struct cpu_monitor {
    uv_loop_t *loop;
    struct sink sink;
    struct gauge_options options;
    pthread_t thread;
    uv_async_t wake;

    /* The thread waits until its snapshot is taken, so a slow loop makes intervals longer. */
    uv_mutex_t lock;
    uv_cond_t changed;
    bool is_stopping;
    bool has_snapshot;
    bool has_finished;
    struct snapshot snapshot; /* with `range`, the loop's while has_snapshot, else the thread's */
    struct range range;

    bool has_joined;
    bool has_sought_clocks;
    struct powermetrics_run *powermetrics;
    bool powermetrics_flows;
};

/* Returns whether there is to be another reading after this one. */
static bool wait_for_turn(struct cpu_monitor *monitor, int64_t due_ns)
{
    uv_mutex_lock(&monitor->lock);
    while (monitor->has_snapshot)
        uv_cond_wait(&monitor->changed, &monitor->lock);
    for (int64_t left_ns; !monitor->is_stopping && (left_ns = due_ns - os_now_ns()) > 0;)
        uv_cond_timedwait(&monitor->changed, &monitor->lock, (uint64_t)left_ns);
    bool goes_on = !monitor->is_stopping;
    uv_mutex_unlock(&monitor->lock);
    return goes_on;
}

static void raise_flag(struct cpu_monitor *monitor, bool *flag)
{
    uv_mutex_lock(&monitor->lock);
    *flag = true;
    uv_mutex_unlock(&monitor->lock);
    uv_async_send(&monitor->wake);
}

static void *take_readings(void *argument)
{
    struct cpu_monitor *monitor = argument;
    const struct gauge_type *type = monitor->options.xnu ? &mac_gauge : &linux_gauge;
    os_name_thread("xctop-cores");
    void *gauge = type->open(&monitor->options);
    int64_t last_ns = os_now_ns();
    int64_t interval_ns = FIRST_INTERVAL_NS;
    for (bool goes_on = true; goes_on; interval_ns = INTERVAL_NS) {
        goes_on = wait_for_turn(monitor, last_ns + interval_ns);
        struct range range = {last_ns, os_now_ns()};
        if (range_length(range) < SHORTEST_INTERVAL_NS)
            continue;
        snapshot_clear(&monitor->snapshot);
        type->read(gauge, &monitor->snapshot);
        monitor->range = range;
        last_ns = range.end_ns;
        raise_flag(monitor, &monitor->has_snapshot);
    }
    type->close(gauge);
    raise_flag(monitor, &monitor->has_finished);
    return NULL;
}

static void monitor_free(uv_handle_t *handle)
{
    struct cpu_monitor *monitor = handle->data;
    uv_cond_destroy(&monitor->changed);
    uv_mutex_destroy(&monitor->lock);
    free(monitor);
}

static void end_if_idle(struct cpu_monitor *monitor)
{
    if (!monitor->has_joined || monitor->powermetrics)
        return;
    uv_close((uv_handle_t *)&monitor->wake, monitor_free);
    monitor->sink.ended(monitor->sink.context, NULL);
}

static void say_why_no_clocks(struct cpu_monitor *monitor, const char *reason, const char *fix)
{
    struct batch *batch = batch_new();
    batch_add_notice(batch, "the cores' clocks are unknown: %s%s", reason, fix);
    monitor->sink.batch(monitor->sink.context, batch);
}

static void powermetrics_read(void *context, struct batch *batch)
{
    struct cpu_monitor *monitor = context;
    monitor->powermetrics_flows = true;
    monitor->sink.batch(monitor->sink.context, batch);
}

static void powermetrics_ended(void *context, const struct error *error)
{
    struct cpu_monitor *monitor = context;
    monitor->powermetrics = NULL;
    /* After a stop it still speaks for the cores: the thread's last reading may be yet to come. */
    if (error) {
        monitor->powermetrics_flows = false;
        say_why_no_clocks(monitor, error->text, "");
    }
    end_if_idle(monitor);
}

static void seek_clocks(struct cpu_monitor *monitor, const char *reason)
{
    monitor->has_sought_clocks = true;
    if (!monitor->options.xnu->is_root()) {
        if (*reason)
            say_why_no_clocks(monitor, reason, "; under sudo, xctop asks powermetrics");
        return;
    }
    struct error error;
    const struct powermetrics_hooks hooks = {monitor, powermetrics_read, powermetrics_ended};
    monitor->powermetrics =
        powermetrics_start(monitor->loop, monitor->options.root, INTERVAL_NS, &hooks, &error);
    if (!monitor->powermetrics)
        say_why_no_clocks(monitor, error.text, "");
}

static void pass_on_snapshot(struct cpu_monitor *monitor)
{
    struct snapshot *snapshot = &monitor->snapshot;
    if (snapshot->lacks_clocks && !monitor->has_sought_clocks && !monitor->is_stopping)
        seek_clocks(monitor, snapshot->reason.text);
    /* One nominal clock among measured ones would make their mean nominal. */
    for (size_t cpu = 0; monitor->powermetrics && cpu < snapshot->cpu_count; cpu++)
        snapshot->cores[cpu].mhz = NAN;
    if (monitor->powermetrics_flows)
        snapshot->cpu_count = 0;
    struct batch *batch = batch_new();
    snapshot_describe(snapshot, monitor->range, batch);

    uv_mutex_lock(&monitor->lock);
    monitor->has_snapshot = false;
    uv_cond_signal(&monitor->changed);
    uv_mutex_unlock(&monitor->lock);
    monitor->sink.batch(monitor->sink.context, batch);
}

static void woken(uv_async_t *wake)
{
    struct cpu_monitor *monitor = wake->data;
    uv_mutex_lock(&monitor->lock);
    bool has_snapshot = monitor->has_snapshot;
    bool has_finished = monitor->has_finished;
    uv_mutex_unlock(&monitor->lock);
    if (has_snapshot)
        pass_on_snapshot(monitor);
    if (has_finished && !monitor->has_joined) {
        pthread_join(monitor->thread, NULL);
        monitor->has_joined = true;
        end_if_idle(monitor);
    }
}

void *cpu_source_start_under(const char *root, uv_loop_t *loop, const struct request *request,
                             struct subject subject, const struct sink *sink)
{
    struct cpu_monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->loop = loop;
    monitor->sink = *sink;
    monitor->options =
        (struct gauge_options){request->xnu, root, subject.pid, request->capture_folder};
    uv_mutex_init(&monitor->lock);
    uv_cond_init(&monitor->changed);
    uv_async_init(loop, &monitor->wake, woken);
    monitor->wake.data = monitor;
    monitor->thread = worker_start(take_readings, monitor);
    return monitor;
}

static void *cpu_start(uv_loop_t *loop, const struct request *request, struct subject subject,
                       const struct sink *sink, struct error *error)
{
    (void)error;
    return cpu_source_start_under("", loop, request, subject, sink);
}

static void cpu_stop(void *source, enum stop_mode mode)
{
    (void)mode;
    struct cpu_monitor *monitor = source;
    uv_mutex_lock(&monitor->lock);
    monitor->is_stopping = true;
    uv_cond_signal(&monitor->changed);
    uv_mutex_unlock(&monitor->lock);
    if (monitor->powermetrics)
        powermetrics_stop(monitor->powermetrics);
}

static int cpu_probe(const struct request *request, struct error *error)
{
    if (request->target == TARGET_FILE)
        return error_set(error, "this machine's cores say nothing about a file");
    if (request->xctrace.device)
        return error_set(error, "this Mac's cores are not those of the device");
    return 0;
}

const struct source_type cpu_source = {
    .name = "cores",
    .probe = cpu_probe,
    .start = cpu_start,
    .stop = cpu_stop,
};
