#include "collectors/xctrace/program.h"

#include "collectors/os/tool_run.h"

const char *xctrace_template(const struct request *request)
{
    return request->xctrace.template ? request->xctrace.template : "Time Profiler";
}

const char *xctrace_program(const struct request *request)
{
    return request->xctrace.program ? request->xctrace.program : "xctrace";
}

int xctrace_check_program(const struct request *request, struct error *error)
{
    if (tool_can_run(xctrace_program(request)))
        return 0;
    if (request->xctrace.program)
        return error_set(error, "cannot run %s; check the path given to --xctrace",
                         request->xctrace.program);
    return error_set(error, "xctrace was not found. It comes with Xcode, on macOS");
}
