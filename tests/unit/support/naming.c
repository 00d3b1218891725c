#include "tests/unit/support/naming.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/standins/libproc.h"

static void *open_library(const char *path)
{
    static const char *const known[] = {
        "/usr/lib/swift/libswiftDemangle.dylib",
        "/usr/lib/system/libdyld.dylib",
        "/System/Library/PrivateFrameworks/CoreSymbolication.framework/CoreSymbolication",
    };
    const char *build = getenv("XCTOP_BUILD");
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(path, known[i]) != 0)
            continue;
        char *file = xasprintf("%s/tests/standins/symbol_libraries.so", build ? build : "build");
        void *library = dlopen(file, RTLD_NOW);
        free(file);
        if (!library)
            fail_msg("%s", dlerror());
        return library;
    }
    return NULL;
}

const struct xnu *naming_xnu(void)
{
    static const struct xnu xnu = {.proc_pidinfo = libproc_pidinfo,
                                   .proc_pid_rusage = libproc_rusage,
                                   .open_library = open_library};
    return &xnu;
}

struct rig *rig_new(enum address_origin origin)
{
    struct rig *rig = xcalloc(1, sizeof *rig);
    rig->request.xnu = origin == ADDRESSES_DARWIN ? naming_xnu() : NULL;
    rig->request.only_end_result = true; /* so that a slow machine changes no name */
    rig->origin = origin;
    rig->now_ns = NS_PER_S;
    rig->pending = batch_new();
    libproc_reset();
    return rig;
}

void rig_free(struct rig *rig)
{
    symbolizer_free(rig->symbolizer);
    batch_free(rig->pending);
    batch_free(rig->named);
    buffer_release(&rig->text);
    free(rig);
    libproc_reset();
}

void rig_task(struct rig *rig, enum event_kind kind, struct task_event task)
{
    task.name = batch_text(rig->pending, task.name);
    batch_add(rig->pending, kind, rig->now_ns, 0)->task = task;
}

void rig_mapping(struct rig *rig, enum event_kind kind, struct mapping_event mapping)
{
    mapping.path = batch_text(rig->pending, mapping.path);
    mapping.id = batch_text(rig->pending, mapping.id);
    batch_add(rig->pending, kind, rig->now_ns, 0)->mapping = mapping;
}

struct raw_sample_event *rig_sample(struct rig *rig, int pid, const uint64_t *stack, size_t depth)
{
    struct raw_sample_event *raw = &batch_add(rig->pending, EVENT_RAW_SAMPLE, rig->now_ns, 0)->raw;
    *raw = (struct raw_sample_event){
        .tick = {.weight = NS_PER_MS, .count = 1},
        .pid = pid,
        .tid = (uint64_t)pid,
        .user_depth = (uint16_t)depth,
        .addresses = arena_copy(&rig->pending->arena, stack, depth * sizeof *stack),
    };
    return raw;
}

void rig_name(struct rig *rig)
{
    if (!rig->symbolizer)
        rig->symbolizer = symbolizer_new(&rig->request);
    batch_free(rig->named);
    rig->named = rig->pending;
    rig->pending = batch_new();
    rig->named->origin = rig->origin;
    symbolizer_name_batch(rig->symbolizer, rig->named);
}

static const struct sample_event *last_sample(const struct rig *rig)
{
    for (size_t i = rig->named->event_count; i-- > 0;)
        if (rig->named->events[i].kind == EVENT_SAMPLE)
            return &rig->named->events[i].sample;
    abort();
}

const struct batch_frame *rig_frame(const struct rig *rig, size_t depth)
{
    assert_true(depth < last_sample(rig)->depth);
    return &rig->named->frames[last_sample(rig)->frames[depth]];
}

const struct image *rig_image(const struct rig *rig, size_t depth)
{
    assert_true(rig_frame(rig, depth)->image < rig->named->image_count);
    return &rig->named->images[rig_frame(rig, depth)->image];
}

const struct thread *rig_thread(const struct rig *rig)
{
    return &rig->named->threads[last_sample(rig)->thread];
}

const char *rig_last_stack(struct rig *rig)
{
    rig_name(rig);
    buffer_consume(&rig->text, rig->text.size);
    for (size_t i = 0; i < last_sample(rig)->depth; i++)
        buffer_printf(&rig->text, "%s%s", i > 0 ? ";" : "", rig_frame(rig, i)->name);
    return buffer_text(&rig->text);
}

const char *rig_stack(struct rig *rig, int pid, const uint64_t *stack, size_t depth)
{
    rig_sample(rig, pid, stack, depth);
    return rig_last_stack(rig);
}

static char *scratch_folder;
static struct arena scratch_paths;

int enter_scratch_folder(void **state)
{
    (void)state;
    char pattern[] = "/tmp/xt names é-XXXXXX";
    const char *fixtures = getenv("XCTOP_FIXTURES");
    char *edge = xasprintf("%s/../standins", fixtures ? fixtures : "tests/data");
    char *standins = realpath(edge, NULL);
    scratch_folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    int result = standins && scratch_folder ? setenv("STANDINS", standins, 1) : -1;
    free(edge);
    free(standins);
    return result;
}

int leave_scratch_folder(void **state)
{
    (void)state;
    char *command = xasprintf("cd / && rm -r '%s'", scratch_folder);
    int status = run_in_scratch(command);
    free(command);
    free(scratch_folder);
    arena_release(&scratch_paths);
    return status;
}

const char *scratch_path(const char *name)
{
    char *path = xasprintf("%s/%s", scratch_folder, name);
    const char *kept = arena_text(&scratch_paths, path, strlen(path));
    free(path);
    return kept;
}

int run_in_scratch(const char *command)
{
    char *line = xasprintf("cd '%s' && %s", scratch_folder, command);
    fflush(stdout);
    int status = system(line);
    free(line);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
