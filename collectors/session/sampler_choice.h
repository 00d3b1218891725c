/* Which source leads a run: the one that was asked for, or the first that can do the job. */
#pragma once

#include "collectors/session/source_table.h"

struct sampler_choice {
    const struct source_type *source;
    const struct request *request;
    const struct source_type *const *untried; /* NULL if the request leaves no choice */
    struct error reasons;                     /* a line for each that was passed over */
};

/* Sets choice->source. If none can run, the error gives each one's reason and fix. */
int sampler_choice_begin(struct sampler_choice *choice, const struct request *request,
                         struct error *error);

/* Gives up the present source for `reason`, and takes the next. A failure leaves it in place. */
int sampler_choice_move_on(struct sampler_choice *choice, const char *reason, struct error *error);
