/* Compares a run of the demo with its known profile. */
#pragma once

#include "core/run/run.h"
#include "tui/doctor/findings.h"

/* Samples, names, stacks, shares and frames. Returns whether the profile can be trusted. */
bool check_profile(const struct run *run, struct findings *findings);

/* Whether the cores' loads, clocks and power are plausible. */
void check_readings(const struct run *run, struct findings *findings);
