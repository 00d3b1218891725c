/* Whole sessions with real processes, and scripted sources in place of the samplers. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/helpers.h"
#include "collectors/session/sampler_watchdog.h"
#include "collectors/session/session.h"
#include "collectors/target/target.h"
#include "core/base/text.h"
#include "tests/standins/scripted_sources.h"
#include "tests/unit/support/support.h"

struct rig {
    struct request request;
    struct run *run;
    struct session *session;
    struct session_status status;
    struct buffer notices, output;
    void (*after_batch)(struct rig *rig);
    unsigned pauses;
};

static void on_batch(void *context, const struct batch *batch)
{
    (void)batch;
    struct rig *rig = context;
    if (rig->after_batch)
        rig->after_batch(rig);
}

static void on_notice(void *context, const char *text)
{
    buffer_printf(&((struct rig *)context)->notices, "%s\n", text);
}

static void on_output(void *context, const char *bytes, size_t size)
{
    buffer_add(&((struct rig *)context)->output, bytes, size);
}

static void on_paused(void *context)
{
    struct rig *rig = context;
    rig->pauses++;
    buffer_add_text(&scripts.log, "paused ");
    session_resume(rig->session);
}

static void stop_at_first_sample(struct rig *rig)
{
    if (run_has_samples(rig->run))
        session_stop(rig->session, STOP_FINISH);
}

static int set_up(void **state)
{
    struct rig *rig = xcalloc(1, sizeof *rig);
    rig->request = (struct request){
        .sources = &scripted_sources, .launch.repeat = 1, .symbol_budget_bytes = 1 << 20};
    rig->run = run_new(4 << 20);
    rig->after_batch = stop_at_first_sample;
    *state = rig;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    run_free(rig->run);
    buffer_release(&rig->notices);
    buffer_release(&rig->output);
    free(rig);
    buffer_release(&scripts.log);
    scripts = (struct scripts){0};
    return 0;
}

static void play(struct rig *rig)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct session_hooks hooks = {.context = rig,
                                  .batch = on_batch,
                                  .notice = on_notice,
                                  .output = on_output,
                                  .paused = on_paused};
    rig->session = session_start(&loop, &rig->request, rig->run, &hooks, &rig->status.error);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    if (rig->session) {
        rig->status = *session_status(rig->session);
        assert_true(rig->status.has_ended);
    }
    session_free(rig->session);
}

static void play_script(struct rig *rig, const char *script)
{
    static char *argv[] = {"sh", "-c", NULL, NULL};
    argv[2] = (char *)script;
    rig->request.target = TARGET_COMMAND;
    rig->request.launch.argv = argv;
    play(rig);
}

static void auto_falls_through_and_says_why(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_ABSENT,
                               .xctrace = SCRIPT_REFUSES,
                               .sample = SCRIPT_FAILS,
                               .perf = SCRIPT_WORKS};
    play(rig);
    assert_false(rig->status.has_failed);
    assert_string_equal(buffer_text(&rig->notices),
                        "using sample in place of xctrace: xctrace will not start\n"
                        "using perf in place of sample: it failed early\nhello from perf\n");
    assert_int_equal(rig->run->facts[FACT_SCOPE].number, SCOPE_MACHINE);
    assert_true(rig->run->facts[FACT_START].number <= rig->run->seen.start_ns);
    assert_true(rig->run->facts[FACT_END].number >= rig->run->seen.end_ns);
}

static void with_no_source_each_reason_is_listed(void **state)
{
    struct rig *rig = *state;
    scripts.xctrace = SCRIPT_FAILS;
    play(rig);
    assert_true(rig->status.has_failed);
    assert_string_equal(rig->status.error.text,
                        "no source can do this here:\n  kperf: no kperf; get it\n"
                        "  xctrace: it failed early\n  sample: no sample; get it\n"
                        "  perf: no perf; get it");
}

static void a_source_that_was_asked_for_is_not_replaced(void **state)
{
    struct rig *rig = *state;
    scripts =
        (struct scripts){.kperf = SCRIPT_WORKS, .xctrace = SCRIPT_FAILS, .sample = SCRIPT_WORKS};
    rig->request.hitches = true;
    play(rig);
    assert_string_equal(rig->status.error.text, "it failed early");
    rig->request.source = "kperf";
    play(rig);
    assert_string_equal(rig->status.error.text,
                        "--hitches needs xctrace; leave out --source kperf");
}

static void a_source_that_has_given_samples_is_not_replaced(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_BREAKS, .xctrace = SCRIPT_WORKS};
    rig->after_batch = NULL;
    play(rig);
    assert_string_equal(rig->status.error.text, "it broke");
    assert_true(run_has_samples(rig->run));
}

static void a_file_is_complete_where_it_breaks_off(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.file = SCRIPT_BREAKS, .cpu = SCRIPT_WORKS};
    rig->request.target = TARGET_FILE;
    rig->request.input = "/dev/null";
    rig->after_batch = NULL;
    play(rig);
    assert_string_equal(buffer_text(&scripts.log), "+file -file ");
    assert_false(rig->status.is_live || rig->run->facts[FACT_END].known);
    assert_int_equal(rig->run->complete_ns, rig->run->seen.end_ns);
}

static void sampler_watchdog_about_a_busy_target_moves_on(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_SILENT, .perf = SCRIPT_WORKS};
    play_script(rig, "while :; do :; done");
    assert_contains(buffer_text(&rig->notices), "using perf in place of kperf: it gave no samples");
    assert_string_equal(buffer_text(&scripts.log), "+kperf -kperf +perf -perf ");
    assert_false(rig->status.target_exited);
}

/* Ten seconds in which a sampler covers everything and sees nothing. */
static bool is_suspect(const struct request *request, int64_t idle_s, int64_t cpu_ms_per_s)
{
    struct sampler_watchdog watchdog = {0};
    for (int64_t second = 1; second <= 10; second++) {
        int64_t busy_s = second > idle_s ? second - idle_s : 0;
        sampler_watchdog_note_cpu(&watchdog, second * NS_PER_S, busy_s * cpu_ms_per_s * NS_PER_MS);
        struct batch *late = batch_new();
        batch_add(late, EVENT_COVERED, (second - 5) * NS_PER_S, second > 5 ? NS_PER_S : 0);
        sampler_watchdog_hear(&watchdog, late);
        batch_free(late);
    }
    return sampler_watchdog_is_suspect(&watchdog, request);
}

static void sampler_watchdog_is_fine_where_no_sample_is_due(void **state)
{
    (void)state;
    assert_true(is_suspect(&(struct request){0}, 0, 500));
    assert_false(is_suspect(&(struct request){0}, 0, 5));
    assert_false(is_suspect(&(struct request){0}, 7, 500));
    assert_false(is_suspect(&(struct request){.rate_hz = 1}, 0, 500));
    assert_false(is_suspect(&(struct request){.event = "cache-misses"}, 0, 500));
}

static void a_failing_monitor_is_only_a_notice(void **state)
{
    struct rig *rig = *state;
    scripts =
        (struct scripts){.kperf = SCRIPT_WORKS, .cpu = SCRIPT_FAILS, .frame_feed = SCRIPT_REFUSES};
    play(rig);
    assert_false(rig->status.has_failed);
    assert_contains(buffer_text(&rig->notices), "it failed early");
    assert_contains(buffer_text(&rig->notices), "frame_feed will not start");
}

static void note_whether_stopped(int pid)
{
    siginfo_t stop = {0};
    waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT);
    buffer_add_text(&scripts.log, stop.si_code == CLD_STOPPED ? "held " : "loose ");
}

static void each_run_is_held_until_the_sampler_is_ready(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_WORKS, .ready_delay_ms = 150};
    scripts.before_ready = note_whether_stopped;
    rig->after_batch = NULL;
    rig->request.launch.repeat = 2;
    play_script(rig, "echo run; exit 7");
    assert_string_equal(buffer_text(&scripts.log), "+kperf held -kperf +kperf held -kperf ");
    assert_string_equal(buffer_text(&rig->output), "run\nrun\n");
    assert_string_equal(buffer_text(&rig->notices), "hello from kperf\n");
    assert_int_equal(rig->run->facts[FACT_RUNS].number, 2);
    assert_true(rig->status.target_exited);
    assert_int_equal(rig->status.exit_status, 7);
}

static void a_command_never_runs_unsampled(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_FAILS, .xctrace = SCRIPT_QUITS};
    play_script(rig, "echo ran");
    assert_contains(rig->status.error.text, "xctrace: the source ended before it began to sample");
    assert_string_equal(buffer_text(&rig->output), "");
}

static void monitors_take_their_lines_from_stderr(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_WORKS, .metal_hud = SCRIPT_WORKS};
    rig->after_batch = NULL;
    rig->request.metal_hud = true;
    play_script(rig, "exec >&2; echo $MTL_HUD_ENABLED$MTL_HUD_LOG_ENABLED; printf metal; "
                     "echo _hud: 1,2; printf end");
    assert_string_equal(buffer_text(&rig->output), "11\nend");
}

static void stop_at_word_of_children(struct rig *rig)
{
    if (text_contains(rig->notices.data, "children are missing"))
        session_stop(rig->session, STOP_NOW);
}

static void children_that_a_source_misses_are_named(void **state)
{
    struct rig *rig = *state;
    scripts.sample = SCRIPT_WORKS;
    rig->after_batch = stop_at_word_of_children;
    play_script(rig, "sleep 90; exit");
    assert_contains(buffer_text(&rig->notices), "but sample watches one process");
}

static void pause_once(struct rig *rig)
{
    if (!rig->pauses && run_has_samples(rig->run))
        session_pause(rig->session);
    else if (text_contains(scripts.log.data, "paused +kperf held"))
        session_stop(rig->session, STOP_NOW);
}

static void a_pause_ends_the_sampler_and_suspends_the_command(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_WORKS, .ready_delay_ms = 50};
    scripts.before_ready = note_whether_stopped;
    rig->after_batch = pause_once;
    play_script(rig, "exec sleep 90");
    assert_string_equal(buffer_text(&scripts.log), "+kperf held -kperf paused +kperf held -kperf ");
}

static void the_duration_counts_from_ready(void **state)
{
    struct rig *rig = *state;
    scripts = (struct scripts){.kperf = SCRIPT_WORKS, .ready_delay_ms = 200};
    rig->after_batch = NULL;
    rig->request.duration_ns = 100 * NS_PER_MS;
    play(rig);
    assert_true(range_length(rig->run->seen) >= 98 * NS_PER_MS);
}

static void a_lack_of_descriptors_is_not_the_target_s_exit(void **state)
{
    (void)state;
    struct error error;
    char *pid = xasprintf("%d", getpid());
    struct target *target =
        attach_open(&(struct request){.target = TARGET_PROCESS, .process = pid}, &error);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    enum presence presence = target->type->poll(target, &error);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    target->type->close(target);
    free(pid);
    assert_int_equal(presence, PRESENCE_HERE);
}

#define SESSION_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], HELPER_LAUNCH) == 0)
        return launch_helper_main(argv + 2, NULL);
    const struct CMUnitTest tests[] = {
        SESSION_TEST(auto_falls_through_and_says_why),
        SESSION_TEST(with_no_source_each_reason_is_listed),
        SESSION_TEST(a_source_that_was_asked_for_is_not_replaced),
        SESSION_TEST(a_source_that_has_given_samples_is_not_replaced),
        SESSION_TEST(a_file_is_complete_where_it_breaks_off),
        SESSION_TEST(sampler_watchdog_about_a_busy_target_moves_on),
        SESSION_TEST(sampler_watchdog_is_fine_where_no_sample_is_due),
        SESSION_TEST(a_failing_monitor_is_only_a_notice),
        SESSION_TEST(each_run_is_held_until_the_sampler_is_ready),
        SESSION_TEST(a_command_never_runs_unsampled),
        SESSION_TEST(monitors_take_their_lines_from_stderr),
        SESSION_TEST(children_that_a_source_misses_are_named),
        SESSION_TEST(a_pause_ends_the_sampler_and_suspends_the_command),
        SESSION_TEST(the_duration_counts_from_ready),
        cmocka_unit_test(a_lack_of_descriptors_is_not_the_target_s_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
