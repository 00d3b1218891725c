/* How each row's self weight has changed since a baseline. */
#pragma once

#include "core/base/error.h"
#include "core/base/label.h"
#include "core/profile/table.h"
#include "core/run/run.h"

/* Returns 0 if the runs compare well, 1 with a warning in `error`, and -1 if they do not at all. */
int compare_check(const struct run *now, const struct run *before, enum metric metric,
                  struct error *error);

/* Amounts are weights divided by this. They are never shares, which one speed-up would all move. */
enum compare_basis {
    PER_SECOND, /* that the sampler covered */
    PER_RUN,    /* of a launched command */
};

/* "second" or "run": the JSON report's `change_per`. */
const char *compare_basis_name(enum compare_basis basis);

struct change {
    struct table_row row; /* for one that has vanished, the baseline's without its weights and id */
    double before;
    double now;
    double amount; /* now less before; rounded, it is the JSON report's `change` */
    bool is_noise; /* chance explains it: it is within three standard errors of sampling */
    bool has_vanished;
};

struct compare_side {
    const struct profile *profile;
    const struct run *run;
    bool is_whole_run; /* only those of commands that ended by themselves compare per run */
};

/* Valid while both profiles are. */
struct comparison {
    struct change *changes; /* the largest first, up or down */
    size_t count;
    enum compare_basis basis;
    double before; /* of all rows together */
    double now;
};

/* Has every row of the present table, and those that had self weight only in the baseline. */
struct comparison comparison_build(struct compare_side now, struct compare_side before,
                                   enum table_group group);

/* As table_search(). */
void comparison_search(struct comparison *comparison, const char *text);

/* As table_sort(), in place of the order of change. */
void comparison_sort(struct comparison *comparison, enum table_order order);

void comparison_release(struct comparison *comparison);

/* "+12.0 ms", "-343 k" or "0". */
struct label label_change(double amount, enum unit unit);
