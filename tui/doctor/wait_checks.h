/* Checks a run of the workload whose waits are known (HELPER_KNOWN_WAITS). */
#pragma once

#include "core/run/run.h"
#include "tui/doctor/findings.h"

/* One finding each for the sleep, the lock and the lock's owner. */
void check_known_waits(const struct run *run, struct findings *findings);
