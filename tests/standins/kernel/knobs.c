#include "tests/standins/kernel/state.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

int64_t *find_knob(struct knobs *knobs, const char *name)
{
    static const char *const names[] = {
        "root",          "cpus",         "counters", "translated",    "sleeps",
        "ram_records",   "free_records", "jam",      "counts_kernel", "quiet_pid",
        "no_stackshots", "macos",        "slept_s",  "fault",         "fault_call",
        "calls",         "reads",        "wraps",    "ticks",         "refusals",
        "cpu_ns",        "waiter_ticks", "switches", "stackshots",    "logs_switches",
        "stray_calls",
    };
    _Static_assert(COUNT_OF(names) * sizeof(int64_t) == sizeof *knobs, "a name for each, in order");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (int64_t *)knobs + i;
    abort();
}
