#include "collectors/os/process.h"

#include <errno.h>
#include <signal.h>

bool process_find_live(int pid, struct os_process *process)
{
    return os_describe_process(pid, process) == 0 && !process->is_zombie;
}

bool process_has_ended(int pid)
{
    struct os_process process;
    if (os_describe_process(pid, &process) == 0)
        return process.is_zombie;
    /* That also fails for want of a descriptor or of memory. Signal 0 needs neither. */
    return pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH);
}
