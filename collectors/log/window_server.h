/*
 * The hitches of a process, from the frames that WindowServer logs as stalls on macOS 15. A stall
 * is no dropped frame yet. Each has a line of its own, and one for each layer context on the
 * screen.
 */
#pragma once

#include "collectors/log/signpost.h"

enum {
    STALLED_FRAME_LIMIT = 32, /* whose lines are awaited at once */
    CONTEXT_OWNER_LIMIT = 64, /* processes in one frame */
};

struct stalled_frame {
    uint64_t seed;
    int64_t heard_ns; /* the time of its latest line; 0 for an unused entry */
    struct range lifetime;
    int64_t period_ns;
    int64_t buffer_count;
    bool is_left_out; /* it was skipped, or is the first of an animation */
    size_t owner_count;
    struct context_owner {
        int32_t pid;
        bool has_drawn;
        int64_t previous_ns; /* when its last frame was shown */
    } owners[CONTEXT_OWNER_LIMIT];
};

/* Zeroed, it has none. */
struct window_server {
    struct stalled_frame frames[STALLED_FRAME_LIMIT];
    int64_t period_ns; /* 0 until a frame has been read */
};

/* Takes a signpost of com.apple.SkyLight. Returns whether it was a frame. */
bool window_server_take(struct window_server *server, const struct signpost *signpost,
                        bool is_watched, struct batch *batch);

/* The process that a line is about, which is not the one that logged it; or PID_UNKNOWN. */
int32_t window_server_client(const struct signpost *signpost);

/* Judges the frames whose last line is from before this time. */
void window_server_flush(struct window_server *server, int64_t before_ns, struct batch *batch);
