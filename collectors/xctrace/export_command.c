#include "collectors/xctrace/export_command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/os/errand.h"
#include "collectors/os/tempdir.h"

#define TABLES(schemas) "/trace-toc/run[@number=\"1\"]/data/table[" schemas "]"
#define OR(schema) " or @schema=\"" schema "\""
#define PROFILES "@schema=\"time-profile\"" OR("cpu-profile") OR("counters-profile")
#define MARKERS OR("hitches") OR("hitches-summary") OR("potential-hangs") OR("os-signpost")

enum {
    ATTEMPTS = 3,
    READ_SIZE = 64 << 10,
    PIECE_SIZE = 1 << 20,
    FULL_SINK_PAUSE_MS = 20,
    BYTES_PER_PATIENCE = 16 << 20, /* an export that moves may take longer for a larger bundle */
};

struct exporter {
    struct export_job job;
    uv_timer_t timer;
    char *path, *toc_path;
    struct call *call;
    struct anchor_search search;
    bool is_whole;  /* the latest attempt's file */
    bool may_retry; /* if it is not */
    int attempts;
    bool asks_again; /* for tables of samples alone, raw ones included */
    bool has_markers;
    atomic_bool is_cancelled;

    /* The errand's while it runs. */
    int descriptor;
    struct export_parser *parser;
    struct batch *batch;
    int status; /* 1 at the end, 0 before it, or -1 */
    struct error error;
};

static void run_export(struct exporter *exporter);

static void close_file(struct exporter *exporter)
{
    if (exporter->parser)
        export_close(exporter->parser);
    if (exporter->descriptor >= 0)
        close(exporter->descriptor);
    batch_free(exporter->batch);
    exporter->parser = NULL;
    exporter->descriptor = -1;
    exporter->batch = NULL;
    unlink(exporter->path);
}

static void on_closed(uv_handle_t *timer)
{
    struct exporter *exporter = timer->data;
    free(exporter->path);
    free(exporter->toc_path);
    free(exporter);
}

static void end(struct exporter *exporter, enum export_outcome outcome)
{
    close_file(exporter);
    uv_close((uv_handle_t *)&exporter->timer, on_closed);
    exporter->job.ended(exporter->job.context, outcome, &exporter->error);
}

static int read_once(struct exporter *exporter)
{
    char bytes[READ_SIZE];
    ssize_t size = read(exporter->descriptor, bytes, sizeof bytes);
    if (size < 0)
        return error_set(&exporter->error, "cannot read xctrace's export: %s", strerror(errno));
    if (size > 0)
        return export_feed(exporter->parser, bytes, (size_t)size, &exporter->error);
    return export_finish(exporter->parser, &exporter->error) < 0 ? -1 : 1;
}

static void open_parser(struct exporter *exporter)
{
    struct export_options options = exporter->job.options;
    const struct anchor *anchor = &exporter->search.anchor;
    int64_t error_ns = exporter->job.clock_error_ns;
    if (range_length(anchor->trace)) {
        /* A trace runs on while it is being stopped, and need not hold samples of that time. */
        struct range sampled = {anchor->trace.start_ns, options.anchor_ns + options.length_ns};
        options.anchor_ns = anchor->trace.start_ns;
        options.length_ns = range_length(range_overlap(sampled, anchor->trace));
        error_ns = anchor->error_ns;
    }
    if (error_ns)
        batch_add(exporter->batch, EVENT_ANCHORED, options.anchor_ns, options.length_ns)
            ->clock_error_ns = error_ns;
    if (exporter->job.copy_to)
        scratch_copy_out(exporter->path, exporter->job.copy_to, "xctrace-export.xml");
    exporter->parser = export_open(&options);
}

static void read_piece(void *context)
{
    struct exporter *exporter = context;
    exporter->batch = batch_new();
    if (!exporter->parser)
        open_parser(exporter);
    export_fill(exporter->parser, exporter->batch);
    size_t size = 0;
    do
        exporter->status = read_once(exporter);
    while (exporter->status == 0 && !exporter->is_cancelled &&
           (!exporter->job.in_pieces || (size += READ_SIZE) < PIECE_SIZE));
}

static void hand_over(struct exporter *exporter)
{
    exporter->job.sink->batch(exporter->job.sink->context, exporter->batch);
    exporter->batch = NULL;
}

static void judge(struct exporter *exporter)
{
    const struct export_job *job = &exporter->job;
    const struct export_summary *found = export_summary(exporter->parser);
    if (!found->samples && job->doubts_template && !job->needs_samples && !exporter->asks_again) {
        exporter->has_markers = job->markers_suffice && (found->other_events || found->has_hitches);
        if (exporter->has_markers)
            hand_over(exporter);
        exporter->asks_again = true;
        exporter->attempts = 0;
        run_export(exporter);
    } else if (!found->tables && exporter->asks_again) {
        error_set(&exporter->error, MESSAGE_NO_SAMPLE_TABLE);
        end(exporter, exporter->has_markers ? EXPORT_DONE : EXPORT_UNSUITABLE);
    } else if (!found->tables || (!found->samples && job->needs_samples)) {
        error_set(&exporter->error, "xctrace saved a trace with nothing in it. Check that "
                                    "Instruments can record this target.");
        end(exporter, EXPORT_FAILED);
    } else {
        hand_over(exporter);
        end(exporter, EXPORT_DONE);
    }
}

static void on_piece(void *context);

static void read_on(uv_timer_t *timer)
{
    struct exporter *exporter = timer->data;
    const struct sink *sink = exporter->job.sink;
    if (exporter->is_cancelled)
        end(exporter, EXPORT_CANCELLED);
    else if (sink->is_full(sink->context))
        uv_timer_start(timer, read_on, FULL_SINK_PAUSE_MS, 0);
    else
        errand_run(timer->loop, read_piece, on_piece, exporter);
}

static void on_piece(void *context)
{
    struct exporter *exporter = context;
    if (exporter->is_cancelled) {
        end(exporter, EXPORT_CANCELLED);
    } else if (exporter->status < 0) {
        end(exporter, EXPORT_FAILED);
    } else if (exporter->status > 0) {
        judge(exporter);
    } else {
        hand_over(exporter);
        read_on(&exporter->timer);
    }
}

/* Opens the file, and says whether the document in it has its end. */
static bool open_whole_file(struct exporter *exporter)
{
    struct stat status;
    char tail[64] = "";
    off_t wanted = sizeof tail - 1;
    exporter->descriptor = open(exporter->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (exporter->descriptor < 0 || fstat(exporter->descriptor, &status) != 0)
        return false;
    off_t start = status.st_size > wanted ? status.st_size - wanted : 0;
    return pread(exporter->descriptor, tail, (size_t)wanted, start) > 0 &&
           (strstr(tail, "</trace-query-result>") || strstr(tail, "<trace-query-result/>"));
}

/* After either export has ended. */
static void proceed(void *context)
{
    struct exporter *exporter = context;
    struct anchor_search *search = &exporter->search;
    if (exporter->call)
        return;
    if (!search->call && exporter->is_whole && !exporter->is_cancelled)
        anchor_search_try(search, exporter->timer.loop);

    if (search->call)
        call_watch(search->call,
                   (struct call_watch){.patience_ns = exporter->job.policy->toc_patience_ns});
    else if (exporter->is_whole || exporter->is_cancelled)
        read_on(&exporter->timer);
    else if (exporter->may_retry)
        run_export(exporter);
    else
        end(exporter, EXPORT_FAILED);
}

static void on_exported(void *context, const struct call_result *result)
{
    struct exporter *exporter = context;
    exporter->call = NULL;
    exporter->is_whole = open_whole_file(exporter);
    if (!exporter->is_whole) {
        enum verdict verdict = messages_explain(result, "xctrace export", &exporter->error);
        exporter->may_retry =
            verdict == VERDICT_UNKNOWN && !result->hung && exporter->attempts < ATTEMPTS;
    }
    proceed(exporter);
}

static const char *query(const struct exporter *exporter)
{
    if (exporter->asks_again)
        return TABLES(PROFILES OR("time-sample"));
    if (exporter->job.wants_thermal)
        return TABLES(PROFILES MARKERS OR("device-thermal-state-intervals"));
    return TABLES(PROFILES MARKERS);
}

static void run_export(struct exporter *exporter)
{
    const struct export_job *job = &exporter->job;
    const char *argv[] = {xctrace_program(job->request),
                          "export",
                          "--input",
                          job->bundle,
                          "--xpath",
                          query(exporter),
                          "--output",
                          exporter->path,
                          NULL};
    close_file(exporter);
    exporter->attempts++;
    struct call_options options = {argv, exporter, NULL, on_exported};
    if (!exporter->is_cancelled)
        exporter->call = call_start(exporter->timer.loop, &options, &exporter->error);
    if (!exporter->call) {
        end(exporter, exporter->is_cancelled ? EXPORT_CANCELLED : EXPORT_FAILED);
        return;
    }
    int64_t patience_ns = job->policy->export_patience_ns;
    int64_t spans = 4 + (int64_t)(scratch_size(job->bundle) / BYTES_PER_PATIENCE);
    call_watch(exporter->call,
               (struct call_watch){patience_ns, exporter->path, spans * patience_ns});
    if (!exporter->search.attempts)
        anchor_search_try(&exporter->search, exporter->timer.loop);
}

static void on_start(uv_timer_t *timer)
{
    run_export(timer->data);
}

struct exporter *exporter_start(uv_loop_t *loop, const struct export_job *job)
{
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    exporter->job = *job;
    exporter->job.options.keep_waiting = job->request->keep_waiting;
    if (job->request->fps >= 1)
        exporter->job.options.frame_period_ns = (int64_t)(NS_PER_S / job->request->fps);
    exporter->path = xasprintf("%s/export.xml", job->folder);
    exporter->toc_path = xasprintf("%s/toc.xml", job->folder);
    exporter->search = (struct anchor_search){
        .program = xctrace_program(job->request),
        .bundle = job->bundle,
        .toc_path = exporter->toc_path,
        .copy_to = job->copy_to,
        .lifetime = job->lifetime,
        .context = exporter,
        .ended = proceed,
    };
    exporter->descriptor = -1;
    uv_timer_init(loop, &exporter->timer);
    exporter->timer.data = exporter;
    uv_timer_start(&exporter->timer, on_start, 0, 0);
    return exporter;
}

void exporter_cancel(struct exporter *exporter)
{
    exporter->is_cancelled = true;
    if (exporter->call)
        call_abort(exporter->call);
    if (exporter->search.call)
        call_abort(exporter->search.call);
}
