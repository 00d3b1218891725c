#include "collectors/log/appkit.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/frames/cadence.h"
#include "core/base/text.h"

/* AppKit leaves this much of a period for the commit to arrive. */
#define DEADLINE_MARGIN_NS (NS_PER_MS / 2)

enum {
    APP_LIMIT = 4096,
};

/* The times are in seconds from the line's own. An update that began late has less than a period.
 */
static void take_timing(struct appkit *appkit, const struct signpost *signpost)
{
    const char *start = signpost_value(signpost, "start"),
               *deadline = signpost_value(signpost, "deadline");
    double start_s = start ? strtod(start, NULL) : NAN,
           deadline_s = deadline ? strtod(deadline, NULL) : NAN;
    if (!(fabs(start_s) < 60 && fabs(deadline_s) < 60))
        return;
    if (appkit->deadlines.count == APP_LIMIT)
        map_release(&appkit->deadlines);
    map_put(&appkit->deadlines, (uint64_t)signpost->pid,
            (uint64_t)time_clamp(signpost->time_ns + llround(deadline_s * NS_PER_S)));

    int64_t period_ns =
        display_period_near(llround((deadline_s - start_s) * NS_PER_S) + DEADLINE_MARGIN_NS);
    if (!period_ns || appkit->is_period_given)
        return;
    uint64_t votes = map_get(&appkit->votes, (uint64_t)period_ns) + 1;
    map_put(&appkit->votes, (uint64_t)period_ns, votes);
    if (votes > map_get(&appkit->votes, (uint64_t)appkit->period_ns))
        appkit->period_ns = period_ns;
}

/* A stall that is shorter than a period began late, which is not the app's doing. */
static void take_stall(const struct appkit *appkit, const struct signpost *signpost,
                       struct range update, int64_t deadline_ns, struct batch *batch)
{
    int64_t period_ns = appkit->period_ns ? appkit->period_ns : frame_period_ns(0);
    if (range_length(update) <= period_ns)
        return;
    if (!deadline_ns || deadline_ns >= update.end_ns)
        deadline_ns = update.start_ns + period_ns;
    struct range late = {time_later(deadline_ns, update.start_ns), update.end_ns};
    int64_t frames = (range_length(late) + period_ns - 1) / period_ns;
    batch_add(batch, EVENT_MARKER, late.start_ns, range_length(late))->marker =
        (struct marker_event){
            .kind = MARKER_HITCH,
            .source = MARKED_BY_LOG,
            .pid = signpost->pid,
            .tid = signpost->tid,
            .frames = frames < UINT32_MAX ? (uint32_t)frames : UINT32_MAX,
            .lead_ns = late.start_ns - update.start_ns,
        };
}

bool appkit_take(struct appkit *appkit, const struct signpost *signpost, struct batch *batch)
{
    if (strcmp(signpost->name, "UpdateTiming") == 0)
        take_timing(appkit, signpost);
    struct range update = signpost_interval(signpost);
    if (strcmp(signpost->name, "UpdateSequence") != 0 || !range_length(update))
        return false;
    int64_t deadline_ns = (int64_t)map_get(&appkit->deadlines, (uint64_t)signpost->pid);
    map_put(&appkit->deadlines, (uint64_t)signpost->pid, 0);
    if (text_ends_with(signpost->category, ".Stalls"))
        take_stall(appkit, signpost, update, deadline_ns, batch);
    return true;
}

void appkit_release(struct appkit *appkit)
{
    map_release(&appkit->votes);
    map_release(&appkit->deadlines);
}
