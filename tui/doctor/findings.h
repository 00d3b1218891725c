/* The doctor's verdicts, one a line. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/base/alloc.h"

#define REPORT_IT "report it with the files from: xctop --doctor --save DIR"

enum finding_status {
    FINDING_OK,
    FINDING_UNAVAILABLE, /* this machine or this user cannot have it */
    FINDING_WRONG,       /* it should work here, and does not */
};

struct finding {
    char *name;
    enum finding_status status;
    char *detail; /* what was found; unless all is well, the cause and the fix */
};

/* Zeroed, it is empty and prints nothing. */
struct findings {
    struct finding *items;
    size_t count, capacity;
    const char *subject; /* if set, it goes before each name: "kperf shares" */
    FILE *echo;          /* if set, each line is printed here as it is found */
};

/* Returns whether the verdict is FINDING_OK. */
bool findings_add(struct findings *findings, const char *name, enum finding_status status,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* NULL if nothing has been said under that name. Valid until the next addition. */
const struct finding *findings_find(const struct findings *findings, const char *name);

size_t findings_count(const struct findings *findings, enum finding_status status);

/* One line of JSON. */
void findings_print_json(const struct findings *findings, bool is_healthy, FILE *out);

void findings_release(struct findings *findings);
