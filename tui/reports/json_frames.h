/* The part of the JSON report that is about frames, hangs and signposts. */
#pragma once

#include <jansson.h>

#include "tui/reports/report.h"

void json_add_frames(json_t *object, const struct report *report);
