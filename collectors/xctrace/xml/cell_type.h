/* The types of value that an export's tags stand for. */
#pragma once

#include <stdbool.h>

enum cell_type {
    CELL_UNDEFINED,
    CELL_OTHER, /* of no use to us, though it may define values that are */
    CELL_SENTINEL,
    CELL_SAMPLE_TIME,
    CELL_START_TIME,
    CELL_EVENT_TIME,
    CELL_DURATION,
    CELL_WEIGHT,
    CELL_CYCLE_WEIGHT,
    CELL_EVENT_WEIGHT,
    CELL_SAMPLE_KIND,
    CELL_TID,
    CELL_PID,
    CELL_BOOLEAN,
    CELL_UINT32,
    CELL_SIGNPOST_ID,
    CELL_ADDRESS,
    CELL_CORE,
    CELL_STRING,
    CELL_THREAD_STATE,
    CELL_HANG_TYPE,
    CELL_DISPLAY,
    CELL_THERMAL_STATE,
    CELL_EVENT_TYPE,
    CELL_SIGNPOST_NAME,
    CELL_SUBSYSTEM,
    CELL_CATEGORY,
    CELL_PATH,
    CELL_MESSAGE, /* text, from the attribute that shows it */
    CELL_SOURCE,  /* text: the file */
    CELL_PROCESS,
    CELL_THREAD,
    CELL_BINARY,
    CELL_FRAME,     /* number: as from stacks_add_frame() */
    CELL_ADDRESSES, /* stack */
    CELL_STACK,
};

struct cell_type_spec {
    const char *tags[4];       /* ends in NULL */
    bool has_number, has_text; /* as the element's content */
};

extern const struct cell_type_spec cell_types[];

enum cell_type cell_type_of_tag(const char *tag);
