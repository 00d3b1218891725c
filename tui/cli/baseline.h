/* The earlier run that --baseline names. */
#pragma once

#include "tui/cli/app.h"

/* Reads it to its end, on a loop of its own. The caller frees the run. Notices go to the front. */
struct run *baseline_read(const struct options *options, const struct frontend *frontend,
                          struct error *error);
