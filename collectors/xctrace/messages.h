/* What xctrace's complaints mean, and what to do about each. */
#pragma once

#include "collectors/os/tool_run.h"

enum complaint_kind {
    COMPLAINT_UNKNOWN,
    COMPLAINT_HARMLESS,
    COMPLAINT_NO_HITCHES, /* record again without that instrument */
    COMPLAINT_RETRY,
    COMPLAINT_BUSY,
    COMPLAINT_NO_TARGET,
    COMPLAINT_FATAL,
    COMPLAINT_PROMPT, /* fatal, and xctrace is waiting for an answer */
};

#define MESSAGE_NO_SAMPLE_TABLE                                                                   \
    "The template records no samples, as CPU Counters does while no events are chosen. Pick the " \
    "events in Instruments, save that as a template and pass it to --template, or use Time "      \
    "Profiler."

#define MESSAGE_NO_WAITS                                                                          \
    "xctrace records waits only with a template that has Record Waiting Threads on. Save one in " \
    "Instruments and pass it to --template, or use sudo xctop."

/* The gravest of the known messages in xctrace's output. */
enum complaint_kind messages_classify(const char *text);

/* The same, and sets the error to its cause and fix, or else to xctrace's own words. */
enum complaint_kind messages_explain(const struct tool_run_result *result, const char *what,
                                     struct error *error);
