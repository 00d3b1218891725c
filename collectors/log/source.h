/* `--hitches` beside kperf, from a `log stream` child. */
#pragma once

#include "collectors/request.h"

/* Whether this system logs its frames, and xctop may read that. */
bool log_has_frames(const struct request *request);
