#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/os/child.h"
#include "tests/unit/support/support.h"

struct outcome {
    struct buffer streams[2];
    int status, signal;
};

static void on_output(void *context, enum child_stream stream, const char *bytes, size_t size)
{
    buffer_add(&((struct outcome *)context)->streams[stream], bytes, size);
}

static void on_exited(void *context, int status, int signal)
{
    struct outcome *outcome = context;
    outcome->status = status;
    outcome->signal = signal;
}

/* Runs a script to its exit before the loop reads any of its output. */
static void expect(struct child_options options, const char *script, const char *wanted)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    struct outcome outcome = {0};
    struct error error;
    uv_loop_t loop;
    uv_loop_init(&loop);
    options.argv = argv;
    options.context = &outcome;
    options.output = on_output;
    options.exited = on_exited;
    struct child *child = child_start(&loop, &options, &error);
    assert_non_null(child);
    int group = child_pid(child);
    siginfo_t ignored;
    waitid(P_PID, (id_t)group, &ignored, WEXITED | WNOWAIT);
    uv_run(&loop, UV_RUN_DEFAULT);
    kill(-group, SIGKILL);
    assert_int_equal(uv_loop_close(&loop), 0);

    char *found =
        xasprintf("%s|%s|%d|%d", buffer_text(&outcome.streams[CHILD_STDOUT]),
                  buffer_text(&outcome.streams[CHILD_STDERR]), outcome.status, outcome.signal);
    assert_string_equal(found, wanted);
    free(found);
    buffer_release(&outcome.streams[CHILD_STDOUT]);
    buffer_release(&outcome.streams[CHILD_STDERR]);
}

static void gives_all_output_and_then_the_status(void **state)
{
    (void)state;
    expect((struct child_options){0}, "cat; printf out >/dev/stdout; printf err >&2; exit 3",
           "out|err|3|0");
    expect((struct child_options){0}, "kill -9 $$", "||0|9");
}

static void does_not_wait_for_a_descendant_that_keeps_the_pipe(void **state)
{
    (void)state;
    expect((struct child_options){0}, "(sleep 60; echo late) & printf soon", "soon||0|0");
}

static void extra_variables_win(void **state)
{
    (void)state;
    const char *const extra[] = {"HOME=/elsewhere", NULL};
    expect((struct child_options){.extra_environment = extra}, "printf $HOME", "/elsewhere||0|0");
}

static void under_sudo_it_has_none_of_roots_ids(void **state)
{
    (void)state;
    if (geteuid() != 0) {
        print_message("skip: this needs root\n");
        skip();
    }
    setenv("SUDO_UID", "4321", 1);
    setenv("SUDO_GID", "4322", 1);
    expect((struct child_options){.as_invoking_user = true},
           "id -u; for group in $(id -G); do [ $group != 0 ] || echo root; done; id -g",
           "4321\n4322\n||0|0");
    unsetenv("SUDO_UID");
}

static void a_missing_program_is_an_error(void **state)
{
    (void)state;
    const char *argv[] = {"/no/such/program", NULL};
    struct error error;
    uv_loop_t loop;
    uv_loop_init(&loop);
    assert_null(child_start(&loop, &(struct child_options){.argv = argv}, &error));
    assert_contains(error.text, "cannot run /no/such/program: no such file");
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_all_output_and_then_the_status),
        cmocka_unit_test(does_not_wait_for_a_descendant_that_keeps_the_pipe),
        cmocka_unit_test(extra_variables_win),
        cmocka_unit_test(under_sudo_it_has_none_of_roots_ids),
        cmocka_unit_test(a_missing_program_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
