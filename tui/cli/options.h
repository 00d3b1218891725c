/* The command line. */
#pragma once

#include "collectors/request.h"
#include "core/base/error.h"
#include "core/profile/table.h"
#include "core/run/time_selection.h"

enum {
    EXIT_USAGE = 2,
    SPAN_ALL = -1,
};

enum job {
    JOB_WATCH,
    JOB_LIST,
    JOB_DOCTOR,
    JOB_HELP,
    JOB_KEYS,
    JOB_VERSION,
};

enum presentation {
    PRESENT_SCREEN,
    PRESENT_REPORTS, /* one at each refresh */
    PRESENT_SUMMARY,
    PRESENT_NOTHING, /* -o alone */
};

/* Its strings are those of argv. */
struct options {
    enum job job;
    enum presentation presentation;
    struct request request;

    const char *baseline_path;
    const char *output_path;
    const char *output_format;
    int64_t span_ns; /* or SPAN_ALL */
    unsigned history_mb;
    bool history_given; /* else history_mb is the default, and a file may outgrow it */
    unsigned refreshes; /* stop after so many; 0 for no end */

    unsigned rows; /* 0 for all */
    enum table_order order;
    const char *search;
    struct filter filter;
    bool ascii;
    bool json;

    /* As typed. They decide the job and the presentation. */
    bool batch, summary, doctor, help, keys, version;
};

/* Returns -1 for wrong usage. Call options_release() either way. */
int options_parse(struct options *options, int argc, char **argv, bool has_terminal,
                  struct error *error);
void options_release(struct options *options);

/* Where the table starts out: on the last --span. */
struct time_selection options_time_selection(const struct options *options);

/* What --history leaves for the run itself, once symbol tables have their share. */
size_t options_run_budget(const struct options *options);
