/*
 * Where a trace's time 0 lies on our clock. Only its table of contents says so, as a date, and
 * that takes an `xctrace export` of its own.
 */
#pragma once

#include "collectors/os/tool_run.h"
#include "core/base/clock.h"

/* Our clock and the wall clock, read together. */
struct clock_pair {
    int64_t now_ns;
    int64_t wall_ns;
};

struct clock_pair clock_pair_now(void);

/* From before `xctrace record` was started until after it ended. */
struct lifetime {
    struct clock_pair start, end;
};

struct anchor {
    struct range trace; /* on our clock; empty if unknown */
    int64_t error_ns;
};

/*
 * Returns -1 if the file is not a whole document. The anchor stays unknown if the date is missing
 * or outside the lifetime, or if the wall clock jumped too far during that.
 */
int anchor_read(struct anchor *anchor, const char *toc_path, struct lifetime lifetime);

/* The caller supplies the memory, zeroed, and sets the first group of fields. */
struct anchor_search {
    const char *program;
    const char *bundle;
    const char *toc_path;            /* for the export's file, which is removed again */
    const char *copy_to;             /* a folder that keeps it; may be NULL */
    const struct lifetime *lifetime; /* NULL if no anchor is wanted */
    void *context;
    void (*ended)(void *context); /* after each attempt */

    struct tool_run *tool; /* NULL between attempts */
    int attempts;
    bool is_over;
    struct anchor anchor;
};

/* Starts an attempt, unless the search is over or none can be started. Says whether it did. */
bool anchor_search_try(struct anchor_search *search, uv_loop_t *loop);
