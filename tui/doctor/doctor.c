#include "tui/doctor/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/helpers.h"
#include "collectors/os/user.h"
#include "collectors/session/sampler_choice.h"
#include "tui/cli/demo.h"
#include "tui/cli/message.h"
#include "tui/doctor/checks.h"
#include "tui/doctor/machine.h"
#include "tui/doctor/names.h"
#include "tui/doctor/test_run.h"

#define SAMPLING_NS (4 * NS_PER_S) /* long enough to hold one of the workload's late frames */
#define EXEC_CHAIN_NS (1500 * NS_PER_MS)
#define TEST_RUN_LIMIT_NS (30 * NS_PER_S)
#define TOTAL_LIMIT_NS (55 * NS_PER_S)

#define PERSONAL_DETAILS                                                                        \
    "They can hold the names of this machine, its user, and all running programs and threads, " \
    "with paths, code addresses and the hardware model. Look through them before you share them."

struct visit {
    struct request request; /* for the workload */
    struct findings findings;
    int64_t deadline_ns;
    struct test_run last_good; /* for its readings; its run is NULL until there is one */
    bool has_working_sampler;
    bool was_interrupted;
};

/* Returns its descriptor. It must be new, so that nothing is overwritten and no link is planted. */
static int make_capture_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0700) != 0)
        return error_set(error, "cannot make the folder %s: %s; give --save a new name", path,
                         strerror(errno));
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0 ? folder : error_set(error, "cannot open %s: %s", path, strerror(errno));
}

/* Returns false if it was interrupted or failed, and has then released the trial. */
static bool make_test_run(struct visit *visit, struct test_run *test_run,
                          const struct request *request)
{
    int64_t left_ns = range_length((struct range){os_now_ns(), visit->deadline_ns});
    test_run_run(test_run, request, left_ns < TEST_RUN_LIMIT_NS ? left_ns : TEST_RUN_LIMIT_NS);
    visit->was_interrupted = test_run->was_interrupted;
    if (!test_run->was_interrupted && !test_run->has_failed)
        return true;
    test_run_release(test_run);
    return false;
}

/* Its raw inputs have the same names as the first trial's, so they get a folder of their own. */
static void try_exec_chain(struct visit *visit)
{
    char xctop[PATH_MAX] = "";
    uv_exepath(xctop, &(size_t){sizeof xctop});
    char *const argv[] = {"/usr/bin/env", xctop, HELPER_DEMO, DEMO_THEN_EXEC, NULL};
    struct request request = visit->request;
    request.demo = false;
    request.launch.argv = argv;
    request.duration_ns = EXEC_CHAIN_NS;

    struct test_run test_run;
    char *path = request.capture_folder
                     ? xasprintf("%s/%s-execs", request.capture_folder, request.source)
                     : NULL;
    int folder = path ? make_capture_folder(path, &test_run.error) : 0;
    request.capture_folder = path;
    if (folder >= 0 && make_test_run(visit, &test_run, &request)) {
        check_exec_chain(test_run.run, &visit->findings);
        test_run_release(&test_run);
    } else if (!visit->was_interrupted) {
        findings_add(&visit->findings, "execs", FINDING_WRONG, "%s", test_run.error.text);
    }
    if (path && folder >= 0) {
        user_give(folder);
        close(folder);
    }
    free(path);
}

/* What the machine's own line says, if it lacks this; else NULL. */
static const char *lack_of(const struct visit *visit, const char *name)
{
    const struct finding *finding = findings_find(&visit->findings, name);
    bool is_lacking = visit->request.xnu && finding && finding->status == FINDING_UNAVAILABLE;
    return is_lacking ? finding->detail : NULL;
}

static int check_available(const struct visit *visit, struct sampler_choice *choice,
                           struct error *error)
{
    if (sampler_choice_begin(choice, &visit->request, error) != 0)
        return -1;
    /* Without Xcode, /usr/bin/xctrace is a shim, which only fails or opens a dialogue. */
    if (choice->source == &xctrace_source && lack_of(visit, CHECK_XCODE))
        return error_set(error, "it comes with Xcode: %s", lack_of(visit, CHECK_XCODE));
    return 0;
}

static void report_failure(struct visit *visit, const struct source_type *sampler,
                           const struct error *error)
{
    const char *mode = sampler == &xctrace_source ? lack_of(visit, CHECK_DEVELOPER_MODE) : NULL;
    if (mode && !visit->request.xnu->is_root())
        findings_add(&visit->findings, sampler->name, FINDING_UNAVAILABLE,
                     "%s. Developer mode is %s", error->text, mode);
    else
        findings_add(&visit->findings, sampler->name, FINDING_WRONG, "%s", error->text);
}

static void try_sampler(struct visit *visit, const struct source_type *sampler)
{
    struct findings *findings = &visit->findings;
    struct sampler_choice choice;
    struct test_run test_run;
    visit->request.source = sampler->name;
    if (check_available(visit, &choice, &test_run.error) != 0) {
        findings_add(findings, sampler->name, FINDING_UNAVAILABLE, "%s", test_run.error.text);
        return;
    }
    if (!make_test_run(visit, &test_run, &visit->request)) {
        if (!visit->was_interrupted)
            report_failure(visit, sampler, &test_run.error);
        return;
    }
    findings_add(findings, sampler->name, FINDING_OK, "it ran%s%s",
                 test_run.notices.size ? ", and said: " : "", buffer_text(&test_run.notices));
    findings->subject = sampler->name;
    visit->has_working_sampler |= check_profile(test_run.run, findings);
    if (sampler_choice_covers_children(&choice))
        try_exec_chain(visit);
    findings->subject = NULL;
    test_run_release(&visit->last_good);
    visit->last_good = test_run;
}

static void try_samplers(struct visit *visit, const char *only)
{
    for (size_t i = 0; i < SAMPLER_COUNT && !visit->was_interrupted; i++)
        if (!only || strcmp(only, samplers[i]->name) == 0)
            try_sampler(visit, samplers[i]);
    if (visit->last_good.run && !visit->was_interrupted)
        check_readings(visit->last_good.run, &visit->findings);
    test_run_release(&visit->last_good);
}

static void save_findings(struct findings *findings, bool is_healthy, int folder, const char *path)
{
    int file = openat(folder, "doctor.json", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    FILE *out = file < 0 ? NULL : fdopen(file, "w");
    if (out) {
        user_give(file);
        findings_print_json(findings, is_healthy, out);
    }
    if (out && fclose(out) == 0)
        findings_add(findings, "saved", FINDING_OK, "the raw inputs are in %s. " PERSONAL_DETAILS,
                     path);
    else
        findings_add(findings, "saved", FINDING_WRONG, "cannot write in %s: %s", path,
                     strerror(errno));
    user_give(folder);
    close(folder);
}

static bool is_healthy(const struct visit *visit)
{
    return visit->has_working_sampler && !visit->was_interrupted &&
           !findings_count(&visit->findings, FINDING_WRONG);
}

static const char *conclusion(const struct visit *visit)
{
    if (visit->was_interrupted)
        return "Interrupted.";
    if (!visit->has_working_sampler)
        return "No sampler works here; the lines above say what would help.";
    return is_healthy(visit) ? "xctop works here." : "xctop samples here, but something is wrong.";
}

int doctor_run(const struct request *request, bool as_json)
{
    struct error error;
    int folder = request->capture_folder ? make_capture_folder(request->capture_folder, &error) : 0;
    if (folder < 0) {
        message_print(error.text);
        return EXIT_FAILURE;
    }
    struct visit visit = {
        .request = *request,
        .findings.echo = as_json ? NULL : stdout,
    };
    visit.request.target = TARGET_COMMAND;
    visit.request.demo = visit.request.only_end_result = true;
    visit.request.duration_ns = SAMPLING_NS;
    visit.request.fps = DEMO_FRAME_RATE;

    machine_examine(request, &visit.findings);
    visit.deadline_ns = os_now_ns() + TOTAL_LIMIT_NS;
    try_samplers(&visit, request->source);
    if (request->capture_folder)
        save_findings(&visit.findings, is_healthy(&visit), folder, request->capture_folder);
    if (as_json)
        findings_print_json(&visit.findings, is_healthy(&visit), stdout);
    else
        printf("\n%s\n", conclusion(&visit));
    int status = is_healthy(&visit) ? EXIT_SUCCESS : EXIT_FAILURE;
    findings_release(&visit.findings);
    return status;
}
