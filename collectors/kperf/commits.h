/*
 * CoreAnimation commits that took longer than a frame. That is a likely cause of a dropped frame,
 * and no proof of one.
 */
#pragma once

#include "core/events/batch.h"

enum {
    OPEN_COMMIT_LIMIT = 64,
};

/* Zero it, and set the first two. */
struct commits {
    int64_t frame_ns;
    bool is_frame_given;
    bool any_seen;
    size_t open_count;
    struct open_commit {
        uint64_t tid;
        int64_t start_ns;
        int64_t read_ns;
    } open[OPEN_COMMIT_LIMIT];
};

/* `time_ns` is the record's own. `now_ns` is later if the record was read late. */
void commits_begin(struct commits *commits, uint64_t tid, int64_t time_ns, int64_t now_ns);
void commits_end(struct commits *commits, int32_t pid, uint64_t tid, int64_t time_ns,
                 struct batch *batch);

/* Says that commits were watched for this range, but only once there have been any. */
void commits_cover(const struct commits *commits, struct range range, struct batch *batch);

/* When the oldest commit that is still worth waiting for was read, or INT64_MAX. */
int64_t commits_oldest_ns(const struct commits *commits, int64_t now_ns);
