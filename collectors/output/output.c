#include "collectors/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/output/writer.h"
#include "core/export/exports.h"

struct output {
    const struct export_format *format;
    char *path;
    struct destination destination;
    struct stat former;    /* of what was at the path; all zero if nothing was */
    struct writer *writer; /* of a recording */
    bool is_conversion;
    int failure; /* an errno */
};

/* A stream whose name tells nothing gets a recording. */
static const struct export_format *find_format(const char *path, const char *name,
                                               struct error *error)
{
    const struct export_format *format = export_format_find(path, name, error);
    if (!format && !name && destination_is_stream(path))
        return export_format_find(path, "xctop", error);
    return format;
}

int output_check(const char *path, const char *format, struct error *error)
{
    if (!*path)
        return error_set(error, "the output has no name; give a file, or - for standard output");
    return find_format(path, format, error) ? 0 : -1;
}

static void output_free(struct output *output)
{
    destination_close(&output->destination);
    free(output->path);
    free(output);
}

/* A run of the whole machine names no target, and would be shown under the name of its file. */
static void start_recording(struct output *output)
{
    struct batch *batch = batch_new();
    batch_add_fact(batch, FACT_TARGET, NULL, PID_UNKNOWN);
    output->writer = writer_start(&output->destination);
    writer_add(output->writer, batch);
    batch_free(batch);
}

static int prepare(struct output *output, struct error *error)
{
    struct destination *destination = &output->destination;
    if (destination_open(destination, output->path, error) < 0)
        return -1;
    if (destination->existed)
        output->former = destination->former;
    if (output->format->is_binary && isatty(destination->descriptor))
        return error_set(error,
                         "%s is a terminal, and the %s format is binary; pipe it, name a file, or "
                         "run ssh without -t",
                         destination->label, output->format->name);
    /* An export's file has been tried, and is made again at the end: a kill leaves nothing. */
    if (!output->format->write)
        start_recording(output);
    else if (destination->temporary)
        destination_close(destination);
    return 0;
}

struct output *output_open(const char *path, const char *format, struct error *error)
{
    if (output_check(path, format, error) < 0)
        return NULL;
    struct output *output = xcalloc(1, sizeof *output);
    output->format = find_format(path, format, error);
    output->path = xstrdup(path);
    if (prepare(output, error) == 0)
        return output;
    output_free(output);
    return NULL;
}

static void keep_everything(struct output *output)
{
    output->is_conversion = true;
    if (output->writer)
        writer_keep_everything(output->writer);
}

int output_convert_from(struct output *output, const char *input, struct error *error)
{
    struct stat status;
    keep_everything(output);
    if ((strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
        S_ISREG(status.st_mode) && status.st_dev == output->former.st_dev &&
        status.st_ino == output->former.st_ino)
        return error_set(error, "%s is both the input and the output; give -o another name",
                         strcmp(output->path, "-") == 0 ? input : output->path);
    return 0;
}

int output_add(struct output *output, const struct batch *batch, struct error *error)
{
    if (output->writer)
        output->failure = writer_add(output->writer, batch);
    return output->failure ? destination_fail(&output->destination, output->failure, error) : 0;
}

bool output_reader_left(const struct output *output)
{
    return output->failure == EPIPE || output->failure == ECONNRESET;
}

void output_hurry(struct output *output)
{
    if (output->writer)
        writer_hurry(output->writer);
}

static struct export_subject subject_of(const struct run *run, const struct profile *profile)
{
    const char *target = run->facts[FACT_TARGET].text;
    int64_t began_ns = run->facts[FACT_WALL_CLOCK].number;
    int64_t later_ns = time_clamp(profile->range.start_ns - run_extent(run).start_ns);
    bool is_dated = began_ns > 0 && began_ns < INT64_MAX - later_ns;
    return (struct export_subject){profile, target ? target : "all processes",
                                   is_dated ? began_ns + later_ns : 0};
}

/* Returns 0 or an errno. */
static int write_export(const struct output *output, const struct export_subject *subject)
{
    int descriptor = fcntl(output->destination.descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!out) {
        int failure = errno;
        close(descriptor);
        return failure;
    }
    errno = EIO;
    output->format->write(subject, out);
    bool has_failed = ferror(out);
    return fclose(out) != 0 || has_failed ? errno : 0;
}

static int tell_of_cut_stacks(const struct output *output, const struct profile *profile,
                              struct error *error)
{
    if (profile->detail_loss != DETAIL_CALLERS && profile->detail_loss != DETAIL_NAMES)
        return 0;
    error_set(error,
              "wrote %s with some old stacks cut to their leaf; raise --history to keep them",
              output->destination.label);
    return 1;
}

static int complete(struct output *output, const struct run *run, const struct profile *profile,
                    struct error *error)
{
    struct destination *destination = &output->destination;
    if (output->writer) {
        output->failure = writer_finish(output->writer);
    } else {
        if (destination->descriptor < 0 && destination_open(destination, output->path, error) < 0)
            return -1;
        struct export_subject subject = subject_of(run, profile);
        output->failure = write_export(output, &subject);
    }
    if (!output->failure)
        output->failure = destination_publish(destination);
    if (!output->failure)
        return profile ? tell_of_cut_stacks(output, profile, error) : 0;
    if (output_reader_left(output))
        return 0;
    if (output->is_conversion)
        destination_withdraw(destination);
    return destination_fail(destination, output->failure, error);
}

int output_finish(struct output *output, const struct run *run, struct error *error)
{
    struct profile *totals = output->writer ? NULL : run_totals(run);
    int status = complete(output, run, totals, error);
    profile_free(totals);
    output_free(output);
    return status;
}

void output_abandon(struct output *output)
{
    if (output->writer) {
        bool is_worth_keeping = writer_has_data(output->writer) && !output->is_conversion;
        writer_hurry(output->writer);
        writer_finish(output->writer);
        if (!is_worth_keeping)
            destination_withdraw(&output->destination);
    }
    output_free(output);
}

/* A failure stays with the writer, which tells of it at the end. */
static void add_replayed(void *writer, const struct batch *batch)
{
    writer_add(writer, batch);
}

int output_save(const char *path, const struct run *run, const struct profile *profile,
                struct error *error)
{
    struct stat status;
    if (destination_is_stream(path) || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return error_set(error, "cannot save to %s while the screen is up; name a file", path);
    struct output *output = output_open(path, NULL, error);
    if (!output)
        return -1;
    keep_everything(output);
    if (output->writer)
        run_replay(run, add_replayed, output->writer);
    int result = complete(output, run, profile, error);
    output_free(output);
    return result;
}
