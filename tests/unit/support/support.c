#include "tests/unit/support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"

void support_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not hold \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

void support_assert_near(double value, double wanted, double tolerance, const char *file, int line)
{
    if (fabs(value - wanted) <= tolerance)
        return;
    print_error("%g is not within %g of %g\n", value, tolerance, wanted);
    _fail(file, line);
}

static struct buffer read_below(const char *folder, const char *name)
{
    struct buffer contents = {0};
    char *path = xasprintf("%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file) {
        fail_msg("cannot open %s", path);
    } else {
        char block[65536];
        for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
            buffer_add(&contents, block, size);
        fclose(file);
    }
    free(path);
    return contents;
}

struct buffer read_corpus(const char *name)
{
    const char *folder = getenv("XCTOP_CORPUS");
    if (folder)
        return read_below(folder, name);
    print_message("skip: the corpus is absent; XCTOP_CORPUS names its folder\n");
    skip();
    return (struct buffer){0};
}

struct buffer read_fixture(const char *name)
{
    const char *folder = getenv("XCTOP_FIXTURES");
    return read_below(folder ? folder : "tests/data", name);
}

static uint32_t add_frame(struct batch *batch, char *text)
{
    char *name = strchr(text, '!');
    struct image image = {.name = name ? text : "app"};
    if (name)
        *name++ = '\0';
    if (strcmp(image.name, "kernel") == 0)
        image.owner = CODE_KERNEL;
    else if (strncmp(image.name, "lib", 3) == 0)
        image.owner = CODE_SYSTEM;
    struct batch_frame frame = {
        .name = name ? name : text,
        .image = batch_add_image(batch, &image),
        .offset = OFFSET_UNKNOWN,
    };
    return batch_add_frame(batch, &frame);
}

struct event *add_sample(struct batch *batch, int64_t time_ns, uint64_t tid, const char *stack)
{
    uint32_t depth = *stack != '\0';
    for (const char *at = stack; *at; at++)
        depth += *at == ';';
    uint32_t *frames = arena_alloc(&batch->arena, depth * sizeof *frames);
    char *rest = arena_text(&batch->arena, stack, strlen(stack));
    for (uint32_t i = depth; i > 0; i--)
        frames[i - 1] = add_frame(batch, strsep(&rest, ";"));

    struct thread thread = {.pid = (int32_t)(tid / 100),
                            .tid = tid,
                            .process_name = "app",
                            .name = NULL,
                            .is_main = tid % 100 == 0};
    uint32_t thread_index = batch_add_thread(batch, &thread);
    struct event *event = batch_add(batch, EVENT_SAMPLE, time_ns, 0);
    event->sample = (struct sample_event){.tick = {.weight = NS_PER_MS, .count = 1},
                                          .thread = thread_index,
                                          .depth = depth,
                                          .frames = frames};
    return event;
}

struct event *add_state(struct batch *batch, struct range range, uint64_t tid, const char *stack,
                        struct thread_state state)
{
    struct event *event = add_sample(batch, range.start_ns, tid, stack);
    event->kind = EVENT_STATE;
    event->duration_ns = range_length(range);
    event->sample.tick = (struct tick){.weight = range_length(range), .count = !state.is_open};
    event->sample.state = batch_state(batch, &state);
    return event;
}

int read_in_steps(const struct reader_type *type, const struct buffer *bytes, size_t step,
                  void (*take)(void *context, struct batch *batch), void *context,
                  struct error *error)
{
    const struct reader_options options = {.name = "input"};
    void *reader = type->open(&options);
    int status = 0;
    size_t at = 0;
    for (size_t size = 1; status == 0 && size > 0; at += size) {
        struct batch *batch = batch_new();
        size = bytes->size - at < step ? bytes->size - at : step;
        status = size ? type->feed(reader, bytes->data + at, size, batch, error)
                      : type->finish(reader, batch, error);
        take(context, batch);
        batch_free(batch);
    }
    type->close(reader);
    return status;
}

uint64_t next_random(uint64_t *seed)
{
    return hash_pair(++*seed, 0);
}
