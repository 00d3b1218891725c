#include "collectors/xctrace/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/os/process.h"

/* A recording that xctop is to stop gets a later limit too, in case xctop is killed first. */
#define SPARE_NS (10 * NS_PER_S)

struct aim aim_make(const struct request *request, const struct xctrace_policy *policy,
                    struct subject subject)
{
    bool has_end = request->duration_ns || request->target == TARGET_COMMAND;
    struct aim aim = {
        .request = request,
        .policy = policy,
        .pid = request->xctrace.device ? PID_UNKNOWN : subject.pid,
        .is_unbroken = request->xctrace.keep_path ||
                       (request->only_end_result && has_end && !request->xctrace.window_ns),
        .adds_hitches = !strstr(xctrace_template(request), "Hitches"),
    };
    snprintf(aim.pid_text, sizeof aim.pid_text, "%d", aim.pid);
    return aim;
}

bool aim_is_gone(const struct aim *aim)
{
    return aim->pid != PID_UNKNOWN && process_has_ended(aim->pid);
}

bool aim_is_stopped(const struct aim *aim)
{
    struct os_process process;
    return aim->pid != PID_UNKNOWN && process_find_live(aim->pid, &process) && process.is_stopped;
}

bool aim_is_phone(const struct aim *aim)
{
    return *aim->device.id && !aim->device.is_simulator;
}

bool aim_follows_name(const struct aim *aim)
{
    const char *process = aim->request->process;
    return aim->request->xctrace.device && process && process[strspn(process, "0123456789")];
}

/* A simulator's processes are this Mac's too. Returns a pid, 0 if there is none, or -1. */
static int find_on_host(const struct aim *aim, struct error *error)
{
    const char *wanted = aim->request->process;
    struct os_process process;
    struct buffer matches = {0};
    size_t count;
    int *pids = os_list_pids(&count);
    int found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!process_find_live(pids[i], &process) ||
            (aim_follows_name(aim) ? strcmp(process.name, wanted) != 0
                                   : pids[i] != strtol(wanted, NULL, 10)))
            continue;
        buffer_printf(&matches, " %d", pids[i]);
        found = found ? error_set(error, "several processes are called %s; pass one pid to -p:%s",
                                  wanted, matches.data)
                      : pids[i];
    }
    buffer_release(&matches);
    free(pids);
    return found;
}

static int64_t length_of(const struct aim *aim, bool is_first)
{
    const struct request *request = aim->request;
    int64_t window_ns =
        request->xctrace.window_ns ? request->xctrace.window_ns : aim->policy->window_ns;
    if (aim->is_unbroken)
        return request->duration_ns ? request->duration_ns + SPARE_NS : 0;
    /* A held command is let go in the first window, which must last long enough for that. */
    if (is_first && (window_ns > aim->policy->first_window_ns || request->target == TARGET_COMMAND))
        return aim->policy->first_window_ns;
    return window_ns;
}

int aim_plan(struct aim *aim, bool is_first, struct recording_plan *plan, struct window *window,
             struct error *error)
{
    const struct request *request = aim->request;
    bool is_phone = aim_is_phone(aim);
    *plan = (struct recording_plan){
        .program = xctrace_program(request),
        .template = xctrace_template(request),
        .attach = aim->pid == PID_UNKNOWN ? NULL : aim->pid_text,
        .adds_hitches = aim->adds_hitches,
        .starts_quietly = aim->starts_quietly,
        .start_patience_ns =
            is_phone ? aim->policy->device_patience_ns : aim->policy->start_patience_ns,
        .length_ns = length_of(aim, is_first),
    };
    /* A recording that starts quietly is first heard of at its end. */
    if (!aim->is_unbroken)
        plan->start_patience_ns += plan->length_ns;
    window->has_hitches = aim->adds_hitches;

    if (*aim->device.id && !aim->through_host) {
        plan->device = aim->device.id;
        plan->attach = request->process;
    } else if (aim->through_host && request->process) {
        window->only_pid = find_on_host(aim, error);
        return window->only_pid > 0 ? 1 : window->only_pid;
    }
    return 1;
}

void aim_name_rival(const struct aim *aim, struct buffer *text)
{
    const struct xnu *xnu = aim->request->xnu;
    struct os_process process;
    int pid = 0;
    size_t size = sizeof pid;
    if (xnu && !aim->request->xctrace.device &&
        xnu->sysctlbyname("ktrace.owning_pid", &pid, &size, NULL, 0) == 0 && pid > 0 &&
        process_find_live(pid, &process))
        buffer_printf(text, " (%s, pid %d)", process.name, pid);
}
