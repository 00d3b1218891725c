/* Which xctrace to run, and with which template. */
#pragma once

#include "collectors/request.h"
#include "core/base/error.h"

const char *xctrace_program(const struct request *request);
const char *xctrace_template(const struct request *request);

/* Returns 0, or -1 if there is no such program. */
int xctrace_check_program(const struct request *request, struct error *error);
