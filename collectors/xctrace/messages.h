/* What xctrace's complaints mean, and what to do about each. */
#pragma once

#include "collectors/os/tool_run.h"

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_HARMLESS,
    VERDICT_NO_HITCHES, /* record again without that instrument */
    VERDICT_RETRY,
    VERDICT_BUSY,
    VERDICT_NO_TARGET,
    VERDICT_FATAL,
    VERDICT_PROMPT, /* fatal, and xctrace is waiting for an answer */
};

#define MESSAGE_NO_SAMPLE_TABLE                                                                   \
    "The template records no samples, as CPU Counters does while no events are chosen. Pick the " \
    "events in Instruments, save that as a template and pass it to --template, or use Time "      \
    "Profiler."

/* The gravest of the known messages in xctrace's output. */
enum verdict messages_judge(const char *text);

/* The same, and sets the error to its cause and fix, or else to xctrace's own words. */
enum verdict messages_explain(const struct call_result *result, const char *what,
                              struct error *error);
