/* Whether a process is still there. */
#pragma once

#include <stdbool.h>

#include "collectors/os/os.h"

/* Describes a process that is no zombie. False is no proof of an exit: see process_has_ended. */
bool process_find_live(int pid, struct os_process *process);

/* True of a zombie too. A process that merely cannot be looked at just now has not ended. */
bool process_has_ended(int pid);
