#include "collectors/xctrace/cleanup.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/os/errand.h"
#include "core/base/text.h"

static void on_done(void *context);

static void start_chore(struct janitor *janitor, void (*work)(void *context))
{
    janitor->is_busy = true;
    errand_run(janitor->loop, work, on_done, janitor);
}

static void sweep(void *context)
{
    const struct janitor *janitor = context;
    scratch_sweep(&janitor->scratch);
}

/* FILE.trace, or else the first free one of FILE-2.trace and on, for a target's later runs. */
static char *free_name(const char *wanted)
{
    int stem = (int)(strlen(wanted) - (text_ends_with(wanted, ".trace") ? strlen(".trace") : 0));
    char *path = xstrdup(wanted);
    struct stat status;
    for (unsigned number = 2; lstat(path, &status) == 0; number++) {
        free(path);
        path = xasprintf("%.*s-%u.trace", stem, wanted, number);
    }
    return path;
}

static void keep_bundle(struct janitor *janitor, const char *bundle)
{
    char *path = free_name(janitor->keep_path);
    scratch_give(&janitor->scratch, text_base_name(bundle));
    if (rename(bundle, path) != 0) {
        janitor->must_stay = true;
        janitor->notice = xasprintf("Cannot write %s: %s. Move %s before xctop runs again.", path,
                                    strerror(errno), bundle);
    } else if (strcmp(path, janitor->keep_path) != 0) {
        janitor->notice = xasprintf("This recording is in %s.", path);
    }
    free(path);
}

static void clear_window(void *context)
{
    struct janitor *janitor = context;
    struct window *window = janitor->current;
    if (window->is_saved && janitor->keep_path)
        keep_bundle(janitor, window->path);
    else
        scratch_remove(&janitor->scratch, text_base_name(window->path));
    leak_remove(&window->leak, janitor->leak_pause_ns);
    free(window->path);
    free(window);
}

static void remove_folder(void *context)
{
    struct janitor *janitor = context;
    if (janitor->must_stay) {
        close(janitor->scratch.descriptor);
        free(janitor->scratch.path);
    } else {
        scratch_close(&janitor->scratch);
    }
    free(janitor->temp_folder);
}

static void start_next(struct janitor *janitor)
{
    if (janitor->is_busy || !janitor->waiting)
        return;
    janitor->current = janitor->waiting;
    janitor->waiting = janitor->current->next;
    start_chore(janitor, clear_window);
}

static void on_done(void *context)
{
    struct janitor *janitor = context;
    char *notice = janitor->notice;
    janitor->notice = NULL;
    janitor->is_busy = false;
    start_next(janitor);
    janitor->finished(janitor->context, notice);
    free(notice);
}

int janitor_open(struct janitor *janitor, struct error *error)
{
    /* A bundle to keep is recorded beside its final place, where a rename can put it. */
    char *keep_path = janitor->keep_path ? xstrdup(janitor->keep_path) : NULL;
    int status = scratch_open(&janitor->scratch, keep_path ? dirname(keep_path) : NULL, error);
    free(keep_path);
    if (status < 0)
        return -1;
    janitor->temp_folder = leak_folder();
    return 0;
}

void janitor_sweep(struct janitor *janitor)
{
    start_chore(janitor, sweep);
}

struct window *janitor_new_window(struct janitor *janitor)
{
    struct window *window = xcalloc(1, sizeof *window);
    window->path = xasprintf("%s/%u.trace", janitor->scratch.path, ++janitor->windows_made);
    return window;
}

void janitor_take(struct janitor *janitor, struct window *window)
{
    window->next = janitor->waiting;
    janitor->waiting = window;
    start_next(janitor);
}

uint64_t janitor_room(const struct janitor *janitor)
{
    uint64_t for_bundles = scratch_room(janitor->scratch.path);
    uint64_t for_leaks = scratch_room(janitor->temp_folder);
    return for_bundles < for_leaks ? for_bundles : for_leaks;
}

void janitor_close(struct janitor *janitor)
{
    janitor->is_closed = true;
    start_chore(janitor, remove_folder);
}
