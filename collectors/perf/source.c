/* The Linux sampler. A thread of its own opens the counters and drains their rings. */
#include "collectors/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "collectors/os/source_thread.h"
#include "collectors/perf/target.h"

enum {
    FIRST_WAIT_MS = 30, /* the waits double from this, so that the first table comes soon */
    LONGEST_WAIT_MS = 250,
};

/* A record is stamped just before it is written, so the newest may not all be in the rings yet. */
#define SETTLING_NS NS_PER_MS
#define REFRESH_PERIOD_NS (2 * NS_PER_S)

struct perf_sampler {
    const struct request *request;
    struct subject subject;
    struct sampling_event event;
    int stop_signal; /* an eventfd */

    struct perf_target target;
    int64_t complete_ns;
    int64_t refreshed_ns;
};

static struct batch *drain(struct perf_sampler *sampler, int64_t until_ns)
{
    struct perf_target *target = &sampler->target;
    struct batch *batch = batch_new();
    batch->origin = ADDRESSES_LINUX;
    perf_decoder_drain(&target->decoder, target->counters.rings, target->counters.ring_count,
                       until_ns, batch);
    perf_threads_sweep(&target->decoder.threads, until_ns, batch);
    if (until_ns - sampler->refreshed_ns > REFRESH_PERIOD_NS) {
        perf_target_refresh(target, batch);
        sampler->refreshed_ns = until_ns;
    }
    if (until_ns > sampler->complete_ns) {
        batch_add(batch, EVENT_COVERED, sampler->complete_ns, until_ns - sampler->complete_ns);
        sampler->complete_ns = until_ns;
    }
    batch->complete_ns = sampler->complete_ns;
    return batch;
}

static void drain_until_stopped(struct perf_sampler *sampler, struct source_thread *source_thread)
{
    struct counters *counters = &sampler->target.counters;
    counters->owners[counters->ring_count] =
        (struct pollfd){.fd = sampler->stop_signal, .events = POLLIN};
    for (int wait_ms = FIRST_WAIT_MS;; wait_ms = MIN(2 * wait_ms, LONGEST_WAIT_MS)) {
        poll(counters->owners, counters->ring_count + 1, wait_ms);
        if (!source_thread_wait(source_thread, 0))
            break;
        source_thread_post(source_thread, drain(sampler, os_now_ns() - SETTLING_NS));
    }
    source_thread_post(source_thread, drain(sampler, os_now_ns()));
}

static struct batch *facts_of(const struct perf_sampler *sampler)
{
    const struct sampling_event *event = &sampler->event;
    struct batch *batch = batch_new();
    batch->origin = ADDRESSES_LINUX;
    batch_add_fact(batch, FACT_SOURCE, perf_source.name, 0);
    batch_add_fact(batch, FACT_UNIT, NULL, event->unit);
    batch_add_fact(batch, FACT_RATE, NULL, event->rate_hz);
    if (event->unit != UNIT_NS)
        batch_add_fact(batch, FACT_EVENT, sampler->request->event, 0);
    return batch;
}

static int sample(void *context, struct source_thread *source_thread, struct error *error)
{
    struct perf_sampler *sampler = context;
    os_name_thread("perf");
    struct batch *first = facts_of(sampler);
    int result = perf_target_open(&sampler->target, &sampler->event, sampler->request->target,
                                  sampler->subject.pid, first, error);
    if (result == 0) {
        sampler->complete_ns = sampler->refreshed_ns = os_now_ns();
        source_thread_post(source_thread, first);
        drain_until_stopped(sampler, source_thread);
    } else {
        batch_free(first);
    }
    perf_target_close(&sampler->target);
    return result;
}

static void wake(void *context)
{
    const struct perf_sampler *sampler = context;
    eventfd_write(sampler->stop_signal, 1);
}

static void release(void *context)
{
    struct perf_sampler *sampler = context;
    close(sampler->stop_signal);
    free(sampler);
}

static void *start(uv_loop_t *loop, const struct request *request, struct subject subject,
                   const struct sink *sink, struct error *error)
{
    struct sampling_event event;
    if (sampling_event_choose(&event, request, error) < 0)
        return NULL;
    int stop_signal = eventfd(0, EFD_CLOEXEC);
    if (stop_signal < 0) {
        error_set(error, "cannot start perf: %s", strerror(errno));
        return NULL;
    }
    struct perf_sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct perf_sampler){
        .request = request, .subject = subject, .event = event, .stop_signal = stop_signal};
    return source_thread_start(loop, sink,
                               &(struct source_thread_job){sampler, sample, release, wake});
}

static int probe(const struct request *request, struct error *error)
{
    if (request->keep_waiting)
        return error_set(error, "perf sees only running threads; leave out --waiting");
    struct request asked = *request;
    if (asked.event && strcmp(asked.event, "list") == 0)
        asked.event = NULL;
    struct sampling_event event;
    return sampling_event_choose(&event, &asked, error);
}

const struct source_type perf_source = {
    .name = "perf",
    .follows_children = true,
    .probe = probe,
    .start = start,
    .stop = source_thread_stop,
    .list = sampling_event_list,
};
