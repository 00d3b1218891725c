#include "collectors/xctrace/xml/cell_type.h"

#include <string.h>

#include "core/base/alloc.h"

const struct cell_type_spec cell_types[] = {
    [CELL_UNDEFINED] = {.tags = {NULL}},
    [CELL_OTHER] = {.tags = {NULL}},
    [CELL_SENTINEL] = {.tags = {"sentinel"}},
    [CELL_SAMPLE_TIME] = {.tags = {"sample-time"}, .has_number = true},
    [CELL_START_TIME] = {.tags = {"start-time"}, .has_number = true},
    [CELL_EVENT_TIME] = {.tags = {"event-time"}, .has_number = true},
    [CELL_DURATION] = {.tags = {"duration"}, .has_number = true},
    [CELL_WEIGHT] = {.tags = {"weight"}, .has_number = true},
    [CELL_CYCLE_WEIGHT] = {.tags = {"cycle-weight"}, .has_number = true},
    [CELL_EVENT_WEIGHT] = {.tags = {"pmc-event"}, .has_number = true},
    [CELL_SAMPLE_KIND] = {.tags = {"time-sample-kind"}, .has_number = true},
    [CELL_TID] = {.tags = {"tid"}, .has_number = true},
    [CELL_PID] = {.tags = {"pid"}, .has_number = true},
    [CELL_BOOLEAN] = {.tags = {"boolean"}, .has_number = true},
    [CELL_UINT32] = {.tags = {"uint32"}, .has_number = true},
    [CELL_SIGNPOST_ID] = {.tags = {"os-signpost-identifier"}, .has_number = true},
    [CELL_ADDRESS] = {.tags = {"text-address"}, .has_number = true},
    [CELL_CORE] = {.tags = {"core"}, .has_number = true},
    [CELL_STRING] = {.tags = {"string"}, .has_text = true},
    [CELL_THREAD_STATE] = {.tags = {"thread-state"}, .has_text = true},
    [CELL_HANG_TYPE] = {.tags = {"hang-type"}, .has_text = true},
    [CELL_DISPLAY] = {.tags = {"display-name"}, .has_text = true},
    [CELL_THERMAL_STATE] = {.tags = {"thermal-state"}, .has_text = true},
    [CELL_EVENT_TYPE] = {.tags = {"event-type"}, .has_text = true},
    [CELL_SIGNPOST_NAME] = {.tags = {"signpost-name"}, .has_text = true},
    [CELL_SUBSYSTEM] = {.tags = {"subsystem"}, .has_text = true},
    [CELL_CATEGORY] = {.tags = {"category"}, .has_text = true},
    [CELL_PATH] = {.tags = {"path"}, .has_text = true},
    [CELL_MESSAGE] = {.tags = {"os-log-metadata"}},
    [CELL_SOURCE] = {.tags = {"source"}},
    [CELL_PROCESS] = {.tags = {"process"}},
    [CELL_THREAD] = {.tags = {"thread"}},
    [CELL_BINARY] = {.tags = {"binary"}},
    [CELL_FRAME] = {.tags = {"frame"}},
    [CELL_ADDRESSES] = {.tags = {"text-addresses"}},
    [CELL_STACK] = {.tags = {"backtrace", "kperf-bt", "tagged-backtrace"}},
};

enum cell_type cell_type_of_tag(const char *tag)
{
    for (enum cell_type type = 0; type < COUNT_OF(cell_types); type++)
        for (const char *const *name = cell_types[type].tags; *name; name++)
            if (strcmp(tag, *name) == 0)
                return type;
    return CELL_OTHER;
}
