#include "tui/cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/output/output.h"
#include "core/base/text.h"
#include "tui/cli/option_table.h"

#define DEFAULT_SPAN_NS (10 * NS_PER_S)

enum {
    FIRST_LONG_CODE = 256, /* getopt's code for a long option is this plus its place in the table */
    DEFAULT_HISTORY_MB = 64,
    DEMO_REFRESHES = 3,
    SYMBOL_BUDGET_PERCENT = 25,
};

/* The table, as getopt_long() wants it. */
struct getopt_tables {
    struct buffer letters;
    struct option *names;
};

static struct getopt_tables getopt_tables_make(void)
{
    struct getopt_tables tables = {0};
    size_t count = 0, capacity = 0;
    buffer_add_text(&tables.letters, "+:");
    for (const struct option_spec *spec = option_table;; spec++) {
        tables.names = xreserve(tables.names, &capacity, count + 1, sizeof *tables.names);
        tables.names[count] =
            (struct option){spec->name, spec->value_name ? required_argument : no_argument, NULL,
                            FIRST_LONG_CODE + (int)(spec - option_table)};
        if (!spec->help)
            return tables;
        count += spec->name != NULL;
        if (spec->letter)
            buffer_printf(&tables.letters, "%c%s", spec->letter, spec->value_name ? ":" : "");
    }
}

static const struct option_spec *spec_of(int code)
{
    if (code >= FIRST_LONG_CODE)
        return &option_table[code - FIRST_LONG_CODE];
    const struct option_spec *spec = option_table;
    while (spec->help && spec->letter != code)
        spec++;
    return spec;
}

static int refuse_option(const char *word, struct error *error)
{
    if (optopt >= FIRST_LONG_CODE)
        return error_set(error, "--%s takes no value.", spec_of(optopt)->name);
    if (optopt)
        return error_set(error, "there is no option -%c.", optopt);
    return error_set(error, "there is no option %s.", word);
}

/* `word` is the argument that getopt_long() began at. */
static int take_option(struct options *options, int code, const char *word, struct error *error)
{
    if (code == '?')
        return refuse_option(word, error);
    if (code == ':')
        return error_set(error, "%s needs a value: %s.", word,
                         option_values(spec_of(optopt), "|", "|").text);

    const struct option_spec *spec = spec_of(code);
    /* A script that shortened an option would break on the day that a similar one came. */
    if (code >= FIRST_LONG_CODE && strcspn(word + 2, "=") != strlen(spec->name))
        return error_set(error, "there is no option %s. Did you mean --%s?", word, spec->name);
    const char *wanted = spec->store((char *)options + spec->offset, optarg);
    if (!wanted)
        return 0;
    struct option_text choices = option_values(spec, ", ", " or ");
    if (strcmp(wanted, ONE_OF_ITS_CHOICES) == 0)
        wanted = choices.text;
    if (code < FIRST_LONG_CODE)
        return error_set(error, "-%c takes %s, not \"%s\".", code, wanted, optarg);
    return error_set(error, "--%s takes %s, not \"%s\".", spec->name, wanted, optarg);
}

static int take_command(struct options *options, char **rest, bool after_dashes,
                        struct error *error)
{
    if (after_dashes && !*rest)
        return error_set(error, "a command must follow --.");
    if (!after_dashes && *rest)
        return error_set(error,
                         "\"%s\" is no option. Put -- before a command, -p before a running "
                         "process, or -i before a file.",
                         *rest);
    options->request.launch.argv = *rest ? rest : NULL;
    return 0;
}

static int take_arguments(struct options *options, int argc, char **argv, struct error *error)
{
    struct getopt_tables tables = getopt_tables_make();
    int status = 0;
    for (int code = 0; status == 0 && code != -1;) {
        int start = optind;
        code = getopt_long(argc, argv, tables.letters.data, tables.names, NULL);
        status = code == -1 ? take_command(options, argv + optind, optind > start, error)
                            : take_option(options, code, argv[start], error);
    }
    buffer_release(&tables.letters);
    free(tables.names);
    return status;
}

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool writes_to_stdout(const struct options *options)
{
    return is(options->output_path, "-") || is(options->output_path, "/dev/stdout");
}

static bool is_bundle(const char *path)
{
    return path && (text_ends_with(path, ".trace") || text_ends_with(path, ".trace/"));
}

static int check_combinations(const struct options *options, struct error *error)
{
    const struct request *request = &options->request;
    const struct launch_request *launch = &request->launch;
    bool launches = launch->argv || request->demo;
    bool shapes_launch = launch->environment.count || launch->environment_file ||
                         launch->stdin_path || launch->stdout_path || launch->repeat;
    bool shapes_sampler = request->source || request->rate_hz || request->event ||
                          request->window_ns || request->xctrace.template || request->device ||
                          request->frames_path;
    const struct {
        bool is_broken;
        const char *rule;
    } rules[] = {
        {!!request->process + !!request->input + !!launch->argv + request->demo + options->doctor >
             1,
         "give only one of -p, -i, --demo, --doctor and a command."},
        {shapes_launch && !launches,
         "--env, --env-file, --target-stdin, --target-stdout and --repeat are for a launched "
         "command: add -- CMD."},
        {request->metal_hud && !launches,
         "--metal-hud works only on an app that xctop launches: add -- CMD."},
        {request->input && shapes_sampler,
         "a file has been sampled already: with -i, leave out --source, -F, -e, --window, "
         "--template, --device and --frames."},
        {request->run && !request->input, "--run picks a run of a file: add -i FILE."},
        {request->capture_folder && !options->doctor,
         "--save goes with --doctor. To save a run, use -o FILE.xctop."},
        {options->filter.hide_user && (options->filter.hide_kernel || options->filter.hide_system),
         "-U with -K or --hide-system would hide everything: give one of them."},
        {options->output_format && !options->output_path, "--format needs -o FILE, or -o -."},
        {writes_to_stdout(options) && (options->batch || options->json || options->summary),
         "-o - and reports would share standard output: give -o a file."},
        {request->input && is_bundle(options->output_path) && !options->output_format,
         "only xctrace can write a .trace, while it records: convert to .xctop instead."},
        {is(request->input, "-") && is(options->baseline_path, "-"),
         "-i and --baseline cannot both read standard input: save one of them to a file."},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_broken)
            return error_set(error, "%s", rules[i].rule);
    return 0;
}

static enum job job_of(const struct options *options)
{
    if (options->help)
        return JOB_HELP;
    if (options->version)
        return JOB_VERSION;
    if (options->keys)
        return JOB_KEYS;
    if (is(options->request.event, "list") || is(options->request.device, "list"))
        return JOB_LIST;
    return options->doctor ? JOB_DOCTOR : JOB_WATCH;
}

static enum target_kind target_of(const struct request *request)
{
    if (request->input)
        return TARGET_FILE;
    if (request->process)
        return TARGET_PROCESS;
    return request->launch.argv || request->demo ? TARGET_COMMAND : TARGET_MACHINE;
}

static enum presentation presentation_of(const struct options *options, bool has_terminal)
{
    bool is_file = options->request.input != NULL;
    if (options->summary)
        return PRESENT_SUMMARY;
    if (options->batch || options->json || (!has_terminal && !options->output_path))
        return is_file ? PRESENT_SUMMARY : PRESENT_REPORTS;
    if (options->output_path && (is_file || !has_terminal || writes_to_stdout(options)))
        return PRESENT_NOTHING;
    return PRESENT_SCREEN;
}

static void settle_request(struct options *options, bool has_terminal)
{
    struct request *request = &options->request;
    request->target = target_of(request);
    request->gathers_waits =
        request->keep_waiting || (request->target != TARGET_MACHINE && !request->event);
    options->filter.metric = request->keep_waiting ? METRIC_WALL : METRIC_CPU;
    options->history_given = options->history_mb != 0;
    if (!options->history_given)
        options->history_mb = DEFAULT_HISTORY_MB;
    request->symbol_budget_bytes = (size_t)options->history_mb * 10000 * SYMBOL_BUDGET_PERCENT;
    if (!request->launch.repeat)
        request->launch.repeat = 1;

    bool is_streaming = writes_to_stdout(options);
    request->only_end_result = options->presentation == PRESENT_SUMMARY ||
                               (options->presentation == PRESENT_NOTHING && !is_streaming);
    request->only_on_screen = options->presentation == PRESENT_SCREEN && !options->output_path &&
                              !options->filter.hide_user;
    if (request->demo && !has_terminal && !is_streaming && !request->duration_ns &&
        !options->refreshes)
        options->refreshes = DEMO_REFRESHES;

    if (is_bundle(options->output_path) && !options->output_format) {
        request->xctrace.keep_path = options->output_path;
        request->single_recording = true;
        options->output_path = NULL;
    }
}

int options_parse(struct options *options, int argc, char **argv, bool has_terminal,
                  struct error *error)
{
    *options = (struct options){
        .request.refresh_ns = NS_PER_S,
        .span_ns = DEFAULT_SPAN_NS,
        .rows = 20,
        .search = "",
    };
    if (take_arguments(options, argc, argv, error) < 0)
        return -1;
    options->job = job_of(options);
    if (options->help || options->version)
        return 0;
    if (check_combinations(options, error) < 0)
        return -1;
    options->presentation = presentation_of(options, has_terminal);
    settle_request(options, has_terminal);
    return options->output_path ? output_check(options->output_path, options->output_format, error)
                                : 0;
}

void options_release(struct options *options)
{
    free(options->request.launch.environment.items);
    free(options->request.dsyms.items);
    free(options->request.source_maps.items);
}

struct time_selection options_time_selection(const struct options *options)
{
    if (options->span_ns == SPAN_ALL)
        return (struct time_selection){.mode = TIME_WHOLE, .span_ns = DEFAULT_SPAN_NS};
    return (struct time_selection){.mode = TIME_RECENT, .span_ns = options->span_ns};
}

size_t options_run_budget(const struct options *options)
{
    return (size_t)options->history_mb * 1000000 - options->request.symbol_budget_bytes;
}
