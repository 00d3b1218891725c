/* Checks the names in a run of a command that execs twice: env, xctop briefly, then dd. */
#pragma once

#include "core/run/run.h"
#include "tui/doctor/findings.h"

/* One finding each for the exec chain, a system library's name and the kernel's names. */
void check_exec_chain(const struct run *run, struct findings *findings);
