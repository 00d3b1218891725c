#include "collectors/kperf/commits.h"

/* The thread may have died in its commit. If it does end later, its marker is merely late. */
#define COMMIT_TIMEOUT_NS (2 * NS_PER_S)

static struct open_commit *find_open(struct commits *commits, uint64_t tid)
{
    for (size_t i = 0; i < commits->open_count; i++)
        if (commits->open[i].tid == tid)
            return &commits->open[i];
    return NULL;
}

static struct open_commit *make_room(struct commits *commits)
{
    if (commits->open_count < OPEN_COMMIT_LIMIT)
        return &commits->open[commits->open_count++];
    struct open_commit *oldest = commits->open;
    for (size_t i = 1; i < OPEN_COMMIT_LIMIT; i++)
        if (commits->open[i].start_ns < oldest->start_ns)
            oldest = &commits->open[i];
    return oldest;
}

void commits_begin(struct commits *commits, uint64_t tid, int64_t time_ns, int64_t now_ns)
{
    struct open_commit *open = find_open(commits, tid);
    *(open ? open : make_room(commits)) =
        (struct open_commit){.tid = tid, .start_ns = time_ns, .read_ns = now_ns};
}

void commits_end(struct commits *commits, int32_t pid, uint64_t tid, int64_t time_ns,
                 struct batch *batch)
{
    struct open_commit *open = find_open(commits, tid);
    if (!open)
        return;
    int64_t start_ns = open->start_ns;
    *open = commits->open[--commits->open_count];

    if (!commits->any_seen) {
        commits->any_seen = true;
        batch_add_fact(batch, FACT_FRAME_SOURCE, "commits", 0);
        if (commits->is_frame_given)
            batch_add_fact(batch, FACT_FRAME_PERIOD, NULL, commits->frame_ns);
    }
    if (time_ns - start_ns > commits->frame_ns)
        batch_add(batch, EVENT_MARKER, start_ns, time_ns - start_ns)->marker =
            (struct marker_event){
                .kind = MARKER_COMMIT, .source = MARKED_BY_COMMITS, .pid = pid, .tid = tid};
}

void commits_cover(const struct commits *commits, struct range range, struct batch *batch)
{
    if (commits->any_seen)
        batch_add(batch, EVENT_FRAMES, range.start_ns, range_length(range))->frames.presented = -1;
}

int64_t commits_oldest_ns(const struct commits *commits, int64_t now_ns)
{
    int64_t oldest_ns = INT64_MAX;
    for (size_t i = 0; i < commits->open_count; i++) {
        int64_t read_ns = commits->open[i].read_ns;
        if (read_ns < oldest_ns && now_ns - read_ns < COMMIT_TIMEOUT_NS)
            oldest_ns = read_ns;
    }
    return oldest_ns;
}
