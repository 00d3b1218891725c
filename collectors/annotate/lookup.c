#include "collectors/annotate/lookup.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/annotate/lookup_query.h"
#include "collectors/helpers.h"
#include "collectors/os/child.h"

struct lookup {
    void (*done)(void *context, struct listing listing); /* NULL once cancelled */
    void *context;
    struct child *child; /* NULL once it has exited */
    struct buffer answer;
    struct buffer complaint;
    struct listing listing;
    uv_loop_t *loop;
    uv_work_t reading;
};

static void fail(struct listing *listing, const char *problem)
{
    listing->problems[LISTING_LINES] = listing->problems[LISTING_ASSEMBLY] =
        listing_text(listing, problem);
}

static void take_output(void *context, enum child_stream stream, const char *bytes, size_t size)
{
    struct lookup *lookup = context;
    buffer_add(stream == CHILD_STDOUT ? &lookup->answer : &lookup->complaint, bytes, size);
}

/* The answer for a long function takes longer to parse than a key may wait. */
static void read_answer(uv_work_t *reading)
{
    struct lookup *lookup = reading->data;
    if (answer_read(&lookup->answer, &lookup->listing) == 0)
        return;
    struct error error;
    const char *complaint = buffer_text(&lookup->complaint);
    error_set(&error, "The search for this function's code was cut short. %.*s",
              (int)strcspn(complaint, "\n"), complaint);
    fail(&lookup->listing, error.text);
}

static void finish(uv_work_t *reading, int status)
{
    (void)status;
    struct lookup *lookup = reading->data;
    if (lookup->done)
        lookup->done(lookup->context, lookup->listing);
    else
        listing_release(&lookup->listing);
    buffer_release(&lookup->answer);
    buffer_release(&lookup->complaint);
    free(lookup);
}

static void on_exited(void *context, int status, int signal)
{
    (void)status;
    (void)signal;
    struct lookup *lookup = context;
    lookup->child = NULL;
    uv_queue_work(lookup->loop, &lookup->reading, read_answer, finish);
}

/* The caller frees the array. Its strings are borrowed. */
static const char **split_arguments(const char *program, const struct buffer *arguments)
{
    const char **argv = xcalloc(arguments->size + 3, sizeof *argv);
    size_t count = 0;
    argv[count++] = program;
    argv[count++] = HELPER_ANNOTATE;
    for (size_t at = 0; at < arguments->size; at += strlen(arguments->data + at) + 1)
        argv[count++] = arguments->data + at;
    return argv;
}

struct lookup *lookup_start(uv_loop_t *loop, const struct request *request, const struct hits *hits,
                            void (*done)(void *context, struct listing listing), void *context,
                            struct listing *failed)
{
    char program[PATH_MAX] = "xctop";
    uv_exepath(program, &(size_t){sizeof program});
    struct buffer arguments = {0};
    lookup_query_write(&arguments, request, hits);
    const char **argv = split_arguments(program, &arguments);

    struct lookup *lookup = xmalloc(sizeof *lookup);
    *lookup =
        (struct lookup){.done = done, .context = context, .loop = loop, .reading.data = lookup};
    /* The helper gives up root itself, which keeps the user's groups. */
    struct child_options options = {
        .argv = argv, .context = lookup, .output = take_output, .exited = on_exited};
    struct error error;
    lookup->child = child_start(loop, &options, &error);
    free(argv);
    buffer_release(&arguments);
    if (lookup->child)
        return lookup;
    fail(failed, error.text);
    free(lookup);
    return NULL;
}

void lookup_cancel(struct lookup *lookup)
{
    lookup->done = NULL;
    if (lookup->child)
        child_signal(lookup->child, SIGKILL);
}
