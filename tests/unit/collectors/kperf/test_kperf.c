/* The real source, with its thread and its guard, on the model of the kernel. */
#include "tests/unit/support/support.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/helpers.h"
#include "collectors/readers.h"
#include "collectors/source.h"
#include "tests/standins/kernel/model.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

enum {
    APP = 4211,
    PATIENCE_MS = 90000,
};

static char folder[] = "/tmp/xt-kperf-XXXXXX";
static int boot_count;
static struct buffer as_booted;

/* One run of the source, and what it said. */
struct trial {
    struct request request;
    int subject;
    uint64_t wanted;                        /* samples, after which it is stopped */
    void (*meanwhile)(struct trial *trial); /* after each batch */

    void *source;
    int batches, readies, ends;
    struct error error;
    struct {
        uint64_t samples, weight, instructions, cycles, on_e_cores, translated, strangers;
        uint64_t losses;
        int64_t unit;
    } said;
    int64_t complete_ns, covered_until_ns;
};

static char *model_path(int number)
{
    return xasprintf("%s/%d", folder, number);
}

/* A guard may outlive its test, so no two kernels share a file. */
static void boot(void)
{
    char *path = model_path(boot_count++);
    model_boot(path);
    free(path);
    model_spawn(&(struct model_task){
        .pid = APP, .parent_pid = 1, .threads = 5, .ticks = -1, .name = "app"});
    buffer_release(&as_booted);
    model_describe(&as_booted);
}

static bool kernel_has(const char *text)
{
    struct buffer now = {0};
    model_describe(&now);
    bool has = text ? strstr(now.data, text) != NULL : strcmp(now.data, as_booted.data) == 0;
    buffer_release(&now);
    return has;
}

static void await_kernel_as_booted(void)
{
    for (int waited = 0; !kernel_has(NULL) && waited < PATIENCE_MS; waited++)
        uv_sleep(1);
    struct buffer now = {0};
    model_describe(&now);
    assert_string_equal(now.data, as_booted.data);
    buffer_release(&now);
}

static void count_sample(struct trial *trial, const struct event *event)
{
    const struct raw_sample_event *raw = &event->raw;
    assert_true(event->time_ns >= trial->complete_ns);
    trial->said.samples++;
    trial->said.weight += raw->tick.weight;
    trial->said.instructions += raw->tick.instructions;
    trial->said.cycles += raw->tick.cycles;
    trial->said.on_e_cores += raw->tick.core_kind == 'E';
    trial->said.translated += raw->translated;
    trial->said.strangers += raw->pid != APP;
}

static void on_batch(void *context, struct batch *batch)
{
    struct trial *trial = context;
    assert_int_equal(batch->origin, ADDRESSES_DARWIN);
    for (size_t index = 0; index < batch->event_count; index++) {
        const struct event *event = &batch->events[index];
        if (event->kind == EVENT_RAW_SAMPLE)
            count_sample(trial, event);
        if (event->kind == EVENT_FACT && event->fact.key == FACT_UNIT)
            trial->said.unit = event->fact.number;
        trial->said.losses += event->kind == EVENT_LOSS;
        if (event->kind == EVENT_COVERED || event->kind == EVENT_LOSS) {
            assert_true(event->time_ns >= trial->covered_until_ns);
            trial->covered_until_ns = event_range(event).end_ns;
        }
    }
    assert_true(batch->complete_ns >= trial->complete_ns);
    trial->complete_ns = batch->complete_ns;
    trial->batches++;
    batch_free(batch);
    if (trial->meanwhile)
        trial->meanwhile(trial);
    if (trial->said.samples >= trial->wanted)
        kperf_source.stop(trial->source, STOP_FINISH);
}

static void on_ready(void *context)
{
    ((struct trial *)context)->readies++;
}

static void on_ended(void *context, const struct error *error)
{
    struct trial *trial = context;
    trial->ends++;
    if (error)
        trial->error = *error;
}

static void run(struct trial *trial)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    trial->request.xnu = &model_xnu;
    struct subject subject = {.pid = trial->subject ? trial->subject : PID_UNKNOWN};
    struct sink sink = {
        .context = trial, .batch = on_batch, .phase = NULL, .ready = on_ready, .ended = on_ended};
    trial->source = kperf_source.start(&loop, &trial->request, subject, &sink, &trial->error);
    assert_non_null(trial->source);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_int_equal(trial->ends, 1);
}

static void run_well(struct trial *trial)
{
    run(trial);
    assert_string_equal(trial->error.text, "");
    assert_int_equal(trial->readies, 1);
    assert_int_equal(model_get("stray_calls"), 0);
    assert_true(kernel_has(NULL));
}

static int write_int(const char *name, int32_t value)
{
    return model_xnu.sysctlbyname(name, NULL, NULL, &value, sizeof value) ? errno : 0;
}

static int write_pair(const char *name, uint64_t id, uint64_t value)
{
    return model_xnu.sysctlbyname(name, NULL, NULL, (uint64_t[]){id, value}, 16) ? errno : 0;
}

static int kdebug(int operation, int value, unsigned length, size_t size)
{
    static uint64_t bytes[1024];
    return model_xnu.sysctl((int[]){1, 24, operation, value}, length, bytes, &size, NULL, 0) ? errno
                                                                                             : 0;
}

TEST(the_model_refuses_what_the_kernel_refuses)
{
    model_set("root", 0);
    assert_int_equal(kdebug(7, 0, 3, 0), EPERM);
    model_set("root", 1);
    assert_int_equal(kdebug(4, 1, 3, 0), EINVAL);
    assert_int_equal(kdebug(3, 1, 4, 0), EINVAL);
    assert_int_equal(kdebug(10, 0, 3, 640), EINVAL);
    assert_int_equal(kdebug(24, 0, 3, 640), EINVAL);
    assert_int_equal(kdebug(99, 0, 3, 0), ENOTSUP);
    assert_int_equal(kdebug(6, 0, 3, 0), 0);
    assert_int_equal(kdebug(10, 0, 3, 63), EINVAL);
    assert_int_equal(kdebug(22, 0, 3, 8191), EINVAL);
    assert_int_equal(kdebug(12, 0, 3, 8192), 96);
    assert_int_equal(write_int("kperf.sampling", 1), ECANCELED);
    assert_int_equal(write_int("kperf.action.count", 3), 0);
    assert_int_equal(write_int("kperf.reset", 1), 0);
    assert_int_equal(write_int("kperf.action.count", 1), EINVAL);
    assert_int_equal(write_pair("kperf.action.samplers", 0, 1), EINVAL);
    assert_int_equal(write_pair("kperf.action.samplers", 1, 0x30), EINVAL);
    assert_int_equal(write_pair("kperf.action.ucallstack_depth", 1, 257), EINVAL);
    assert_int_equal(write_pair("kperf.timer.period", 0, 1), EINVAL);
    assert_int_equal(write_int("kperf.timer.period", 1), EFAULT);
    assert_int_equal(write_int("kperf.sampling", 1), 0);
    assert_int_equal(write_int("kperf.timer.count", 1), EBUSY);
    assert_int_equal(write_int("kperfect", 1), ENOENT);
}

TEST(every_tick_becomes_a_sample)
{
    struct trial trial = {.request.rate_hz = 2000, .wanted = 1};
    run_well(&trial);
    assert_int_equal(trial.said.unit, UNIT_NS);
    assert_int_equal(trial.said.samples, model_get("ticks"));
    assert_int_equal(trial.said.weight, trial.said.samples * 501500);
    assert_int_equal(trial.said.on_e_cores * 5, trial.said.samples * 4);
    assert_int_equal(trial.said.cycles, (trial.said.samples - 5) * 1504500);
    assert_int_equal(trial.said.instructions, 2 * trial.said.cycles);
    assert_int_equal(trial.said.losses, 0);
}

TEST(what_a_dead_owner_left_is_cleared)
{
    if (fork() == 0)
        _exit(write_int("kperf.action.count", 4) ||
              write_pair("kperf.action.filter_by_pid", 1, 7) || write_int("kperf.timer.count", 2) ||
              write_pair("kperf.timer.period", 1, 9999) || write_int("kperf.sampling", 1));
    wait(NULL);
    assert_true(kernel_has("sampling=1"));
    struct trial trial = {.request.xnu = &model_xnu, .wanted = 1};
    assert_int_equal(kperf_source.probe(&trial.request, &trial.error), 0);
    run(&trial);
    assert_string_equal(trial.error.text, "");
    assert_true(kernel_has("owner=1 ") && kernel_has("sampling=0 timers=2"));
}

TEST(a_launched_tree_is_found_when_it_already_runs)
{
    model_spawn(&(struct model_task){
        .pid = 77, .parent_pid = APP, .threads = 1, .ticks = -1, .rosetta = true});
    model_spawn(&(struct model_task){.pid = 78, .parent_pid = 1, .threads = 2, .ticks = -1});
    struct trial trial = {.request.target = TARGET_COMMAND, .subject = APP, .wanted = 1};
    run_well(&trial);
    assert_int_equal(trial.said.samples * 8, model_get("ticks") * 6);
    assert_int_equal(trial.said.strangers * 6, trial.said.samples);
    /* The very last tick may have been in the kernel. */
    assert_in_range(trial.said.translated, trial.said.strangers - 1, trial.said.strangers);
}

static void stop_well_after_loss(struct trial *trial)
{
    if (trial->batches == 1)
        model_set("jam", 1);
    if (trial->said.losses && trial->wanted == UINT64_MAX)
        trial->wanted = trial->said.samples + 1;
}

TEST(tracing_goes_on_after_the_kernel_switched_it_off)
{
    struct trial trial = {.wanted = UINT64_MAX, .meanwhile = stop_well_after_loss};
    run_well(&trial);
    assert_in_range(trial.said.losses, 1, 2); /* the overflow, and any long silence after it */
}

static void stop_after_two_losses(struct trial *trial)
{
    if (trial->said.losses >= 2)
        trial->wanted = 0;
}

TEST(each_overflow_is_counted)
{
    model_set("ram_records", 500);
    struct trial trial = {.wanted = UINT64_MAX, .meanwhile = stop_after_two_losses};
    run_well(&trial);
    assert_true(trial.said.losses >= (uint64_t)model_get("wraps"));
    assert_true(trial.said.samples > 0);
}

TEST(a_smaller_buffer_is_tried_when_memory_is_short)
{
    model_set("free_records", 300000);
    struct trial trial = {.request.rate_hz = 4000};
    run_well(&trial);
    model_set("free_records", 1000);
    trial = (struct trial){0};
    run(&trial);
    assert_contains(trial.error.text, "no memory to make a trace buffer");
    assert_true(kernel_has(NULL));
}

static void stop_once_paced(struct trial *trial)
{
    if (kernel_has("counter5=0x600cb") && !kernel_has("every=10001"))
        trial->wanted = 0;
}

TEST(a_frequent_event_gets_a_longer_period_and_keeps_its_weight)
{
    struct trial trial = {
        .request.event = "branch-misses", .wanted = UINT64_MAX, .meanwhile = stop_once_paced};
    run_well(&trial);
    assert_int_equal(trial.said.unit, UNIT_EVENTS);
    assert_true(trial.said.weight >= trial.said.samples * 10001);
}

TEST(other_processes_do_not_lengthen_the_period)
{
    model_spawn(&(struct model_task){.pid = 78, .parent_pid = 1, .threads = 1, .ticks = -1});
    model_set("quiet_pid", APP);
    static const enum target_kind targets[] = {TARGET_PROCESS, TARGET_COMMAND};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct trial trial = {.request = {.target = targets[i], .event = "branch-misses"},
                              .subject = APP,
                              .wanted = 500};
        run_well(&trial);
        assert_int_equal(trial.said.weight, trial.said.samples * 10001);
    }
}

static void count_samples(void *count, struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++)
        *(uint64_t *)count += batch->events[i].kind == EVENT_RAW_SAMPLE;
}

TEST(a_capture_reads_back_with_the_same_samples)
{
    struct trial trial = {.request.capture_folder = folder, .wanted = 1};
    run_well(&trial);
    char *path = xasprintf("%s/kperf.kdebug", folder);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    struct buffer bytes = {0};
    char piece[4096];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        buffer_add(&bytes, piece, size);
    fclose(file);
    unlink(path);
    free(path);

    uint64_t count = 0;
    assert_int_equal(
        read_in_steps(&kdebug_reader, &bytes, 5000, count_samples, &count, &trial.error), 0);
    assert_int_equal(count, trial.said.samples);
    buffer_release(&bytes);
}

static void run_with_fault(const char *event, enum model_fault fault, int64_t call)
{
    boot();
    model_set("fault", fault);
    model_set("fault_call", call);
    struct trial trial = {
        .request = {.target = TARGET_PROCESS, .event = event, .gathers_waits = !event},
        .subject = APP};
    if (fault == FAULT_ONCE) {
        run(&trial);
        assert_true(kernel_has(NULL));
        assert_true(trial.readies || trial.error.text[0]);
        return;
    }
    pid_t child = fork();
    if (child == 0) {
        run(&trial);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (fault == FAULT_KILL && WTERMSIG(status) == SIGKILL));
    await_kernel_as_booted();
}

/* How many calls a run makes depends on when the stop arrives, so it ends when one is not hit. */
static void sweep(enum model_fault fault)
{
    static const char *const events[] = {NULL, "cycles"};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        int64_t call = 0;
        do
            run_with_fault(events[i], fault, ++call);
        while (model_get("calls") >= call);
        assert_true(call > 20);
    }
}

TEST(the_kernel_is_restored_whichever_call_fails)
{
    sweep(FAULT_ONCE);
}

TEST(the_guard_restores_it_when_all_later_calls_fail_too)
{
    sweep(FAULT_ONWARDS);
}

TEST(the_guard_restores_it_wherever_xctop_is_killed)
{
    sweep(FAULT_KILL);
}

static int begin(void **state)
{
    (void)state;
    boot();
    return 0;
}

#define CASE(name) cmocka_unit_test_setup(name, begin)

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], HELPER_GUARD) == 0)
        _exit(kperf_guard_main(argv + 2, &model_xnu));
    const struct CMUnitTest tests[] = {
        CASE(the_model_refuses_what_the_kernel_refuses),
        CASE(every_tick_becomes_a_sample),
        CASE(what_a_dead_owner_left_is_cleared),
        CASE(a_launched_tree_is_found_when_it_already_runs),
        CASE(tracing_goes_on_after_the_kernel_switched_it_off),
        CASE(each_overflow_is_counted),
        CASE(a_smaller_buffer_is_tried_when_memory_is_short),
        CASE(a_frequent_event_gets_a_longer_period_and_keeps_its_weight),
        CASE(other_processes_do_not_lengthen_the_period),
        CASE(a_capture_reads_back_with_the_same_samples),
        CASE(the_kernel_is_restored_whichever_call_fails),
        CASE(the_guard_restores_it_when_all_later_calls_fail_too),
        CASE(the_guard_restores_it_wherever_xctop_is_killed),
    };
    if (!mkdtemp(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    while (boot_count--) {
        char *path = model_path(boot_count);
        unlink(path);
        free(path);
    }
    rmdir(folder);
    return failures;
}
