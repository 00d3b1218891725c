#include "collectors/xctrace/cell_type.h"

#include <string.h>

#include "core/base/alloc.h"

static const struct tag {
    const char *name;
    enum cell_type type;
} tags[] = {
    {"backtrace", CELL_STACK},
    {"binary", CELL_BINARY},
    {"boolean", CELL_BOOLEAN},
    {"category", CELL_CATEGORY},
    {"core", CELL_CORE},
    {"cycle-weight", CELL_CYCLE_WEIGHT},
    {"display-name", CELL_DISPLAY},
    {"duration", CELL_DURATION},
    {"event-time", CELL_EVENT_TIME},
    {"event-type", CELL_EVENT_TYPE},
    {"frame", CELL_FRAME},
    {"hang-type", CELL_HANG_TYPE},
    {"kperf-bt", CELL_STACK},
    {"os-log-metadata", CELL_MESSAGE},
    {"os-signpost-identifier", CELL_SIGNPOST_ID},
    {"path", CELL_PATH},
    {"pid", CELL_PID},
    {"pmc-event", CELL_EVENT_WEIGHT},
    {"process", CELL_PROCESS},
    {"sample-time", CELL_SAMPLE_TIME},
    {"sentinel", CELL_SENTINEL},
    {"signpost-name", CELL_SIGNPOST_NAME},
    {"source", CELL_SOURCE},
    {"start-time", CELL_START_TIME},
    {"string", CELL_STRING},
    {"subsystem", CELL_SUBSYSTEM},
    {"tagged-backtrace", CELL_STACK},
    {"text-address", CELL_ADDRESS},
    {"text-addresses", CELL_ADDRESSES},
    {"thermal-state", CELL_THERMAL_STATE},
    {"thread", CELL_THREAD},
    {"thread-state", CELL_THREAD_STATE},
    {"tid", CELL_TID},
    {"time-sample-kind", CELL_SAMPLE_KIND},
    {"uint32", CELL_UINT32},
    {"weight", CELL_WEIGHT},
};

enum cell_type cell_type_of_tag(const char *tag)
{
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (strcmp(tag, tags[i].name) == 0)
            return tags[i].type;
    return CELL_OTHER;
}
