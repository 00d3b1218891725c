#include <sys/stat.h>

#include "collectors/xctrace/schedule.h"

const struct xctrace_policy xctrace_default_policy = {
    .first_window_ns = 2 * NS_PER_S,
    .window_ns = 5 * NS_PER_S,
    .warm_up_ns = XCTRACE_WARM_UP_NS + 150 * NS_PER_MS,
    .quiet_start_ns = 5 * NS_PER_S,
    .start_patience_ns = 20 * NS_PER_S,
    .device_patience_ns = 60 * NS_PER_S,
    .save_patience_ns = 30 * NS_PER_S,
    .export_patience_ns = 60 * NS_PER_S,
    .toc_patience_ns = 5 * NS_PER_S,
    .busy_patience_ns = 120 * NS_PER_S,
    .interrupt_pause_ns = 5 * NS_PER_S,
    .retry_pause_ns = 1500 * NS_PER_MS,
    .stray_pause_ns = 100 * NS_PER_MS,
    .failure_limit = 3,
    .disk_reserve_bytes = UINT64_C(2000000000),
};

/* Without Xcode, /usr/bin/xctrace is a shim. The first recording finds that out soonest. */
static int probe(const struct request *request, struct error *error)
{
    const struct xctrace_options *xctrace = &request->xctrace;
    struct stat status;
    if (xctrace->device && request->target == TARGET_COMMAND)
        return error_set(error, "a command cannot be launched on a device. Run `xctop --device "
                                "DEVICE -p NAME`, which waits for the app, and then open it there");
    if (request->event)
        return error_set(error, "xctrace takes no -e. Pick the event in Instruments' CPU Counters, "
                                "save that as a template, and pass it to --template");
    if (xctrace->keep_path && lstat(xctrace->keep_path, &status) == 0)
        return error_set(error, "%s exists already; remove it, or choose another name",
                         xctrace->keep_path);
    return xctrace_check_program(request, error);
}

static void *start(uv_loop_t *loop, const struct request *request, struct subject subject,
                   const struct sink *sink, struct error *error)
{
    return xctrace_start_with(&xctrace_default_policy, loop, request, subject, sink, error);
}

static int list(const struct request *request, struct error *error)
{
    if (xctrace_check_program(request, error) < 0)
        return -1;
    return devices_print(request, xctrace_default_policy.device_patience_ns, error);
}

const struct source_type xctrace_source = {
    .name = "xctrace",
    .probe = probe,
    .start = start,
    .stop = schedule_stop,
    .list = list,
};
