/* What the screen and the reports share: a session, its -o file, signals, the exit status. */
#pragma once

#include "collectors/output/output.h"
#include "collectors/session/session.h"
#include "tui/cli/options.h"

/* What presents the run. Its hooks are called from the loop; any may be NULL. */
struct front {
    void *context;
    void (*changed)(void *context); /* new data, or a new status */
    void (*notice)(void *context, const char *text);
    void (*output)(void *context, const char *bytes, size_t size);
    void (*ended)(void *context);       /* the run is complete */
    void (*interrupted)(void *context); /* a signal asks xctop to end; the session is stopping */
    void (*suspended)(void *context, bool is_suspended); /* before and after Ctrl-Z */
};

enum {
    WATCH_SIGNAL_COUNT = 4,
};

struct watch {
    uv_loop_t *loop;
    const struct options *options;
    struct run *run;
    struct run *baseline; /* from --baseline, or NULL */
    struct session *session;
    struct output *output;
    struct front front;
    uv_signal_t signals[WATCH_SIGNAL_COUNT];
    int64_t news_ns; /* the end of what had been covered at the last refresh with news */
    unsigned refreshes;
    bool baseline_is_checked, baseline_is_refused;
    unsigned stops; /* how often it has been asked to stop */
    bool has_failed;
    struct error error;
};

/*
 * Reads the baseline, opens the -o file and starts the session. Whether or not that works, the
 * caller goes on to watch_close(), runs the loop until it is dry, and calls watch_finish().
 */
int watch_start(struct watch *watch, uv_loop_t *loop, const struct options *options,
                const struct front *front);

/* NULL if the session never started. */
const struct session_status *watch_status(const struct watch *watch);

/* True if more has been covered since the last call that said so. Refreshes are counted by this. */
bool watch_take_news(struct watch *watch);

/* True once -n refreshes have had news. */
bool watch_has_had_enough(const struct watch *watch);

/* A second call ends the run at once, whatever its mode. */
void watch_stop(struct watch *watch, enum stop_mode mode);

/* Stops at once, unless a summary or a file is waiting for what has been sampled. */
void watch_quit(struct watch *watch);

/* Stops the run, and makes xctop fail with this message unless it has one already. */
void watch_fail(struct watch *watch, const struct error *error);

/* Closes the watch's handles. Call it once the session has ended, or has failed to start. */
void watch_close(struct watch *watch);

/* Prints the error, if there is one, frees everything, and returns the exit status. */
int watch_finish(struct watch *watch);
