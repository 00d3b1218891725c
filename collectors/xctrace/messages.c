#include "collectors/xctrace/messages.h"

#include <string.h>

#include "core/base/text.h"

#define NO_XCODE                                                                                 \
    "xctrace needs the full Xcode, which is not installed or not selected. Install it, and run " \
    "`sudo xcode-select -s /Applications/Xcode.app`."
#define KPERF_BUSY                                                                               \
    "Another profiler is using the kernel's sampler. Stop its recording in Instruments, or end " \
    "the other xctrace or xctop."
#define NOT_DEBUGGABLE                                                                   \
    "macOS does not let the target be profiled. Use a debug build, or sign it with the " \
    "get-task-allow entitlement."
#define NO_HITCHES "Hitches cannot be recorded here. Use --frames or --metal-hud for late frames."

/* The gravest come first. */
static const struct known_message {
    enum complaint_kind complaint_kind;
    bool is_quoted; /* xctrace's own words name the thing that it means */
    const char *part;
    const char *meaning; /* the cause, and the fix */
} messages[] = {
    {COMPLAINT_PROMPT, false, "wants permission to analyze other processes",
     "xctrace asks for a password, because developer mode is off. Run `sudo DevToolsSecurity "
     "-enable`, and join the _developer group."},
    {COMPLAINT_PROMPT, false, "No devices found matching",
     "xctrace finds no such device. Connect and unlock it, and pick a name from `xctop --device "
     "list`."},
    {COMPLAINT_FATAL, false, "requires Xcode", NO_XCODE},
    {COMPLAINT_FATAL, false, "unable to find utility \"xctrace\"", NO_XCODE},
    {COMPLAINT_FATAL, false, "Provided template parameter is ambiguous",
     "Two templates have that name. Pass the path of the .tracetemplate file to --template."},
    {COMPLAINT_FATAL, true, "is ambiguous", "Several processes have that name. Pass a pid to -p."},
    {COMPLAINT_FATAL, false, "Trace file already exists",
     "Something else has written to xctop's private folder. Start xctop again."},
    {COMPLAINT_FATAL, true, "Mutually exclusive options",
     "xctrace refuses the options that it was given. If --xctrace names a wrapper, have it add "
     "none."},
    {COMPLAINT_FATAL, false, "Failed to gain authorization", NOT_DEBUGGABLE},
    {COMPLAINT_FATAL, false, "needs to be debuggable", NOT_DEBUGGABLE},
    {COMPLAINT_FATAL, false, "marked restricted and cannot be traced",
     "System Integrity Protection shields the target from this template. Use Time Profiler, or "
     "watch the whole machine."},
    {COMPLAINT_FATAL, false, "No allocated PMI record",
     "The CPU's counters cannot trigger samples here, as in a virtual machine or while another "
     "tool holds them. Close that tool, or use --template 'Time Profiler'."},
    {COMPLAINT_NO_TARGET, false, "Cannot find process for provided pid",
     "xctrace finds no process with that pid. Check that it runs, and name its device or simulator "
     "with --device."},
    {COMPLAINT_NO_TARGET, false, "Cannot find process matching name",
     "xctrace finds no process with that name. Start it, or pass its pid or the name under its "
     "icon to -p."},
    {COMPLAINT_BUSY, false, "could not lock kperf", KPERF_BUSY},
    {COMPLAINT_BUSY, false, "kernel recording resources are in use", KPERF_BUSY},
    {COMPLAINT_RETRY, false, "Failed starting ktrace session",
     "An earlier recording is stuck in the kernel. Quit Instruments, and restart the device if "
     "that is not enough."},
    {COMPLAINT_RETRY, false, "Failed to attach to target",
     "xctrace cannot attach, because the target is hardened or quit too soon. Sign it with the "
     "get-task-allow entitlement, or watch the whole machine."},
    {COMPLAINT_RETRY, false, "Transferred trace file is malformed",
     "The recording was damaged on its way from the device. Connect it by cable, and record "
     "again."},
    {COMPLAINT_RETRY, false, "Document Missing Template Error",
     "xctrace never finished saving the trace. Record again, and let it end by itself."},
    {COMPLAINT_RETRY, false, "run data is missing",
     "The trace is empty, because its recording failed or was killed. Record again."},
    {COMPLAINT_NO_HITCHES, false, "Hitches is not supported", NO_HITCHES},
    {COMPLAINT_NO_HITCHES, false, "'Hitches' cannot be found", NO_HITCHES},
    /* Before Xcode 14 there is no such option. */
    {COMPLAINT_NO_HITCHES, false, "--instrument", NO_HITCHES},
    {COMPLAINT_FATAL, true, "Instrument with name",
     "This Xcode lacks an instrument that was asked for. Save the template again with those in "
     "`xctrace list instruments`."},
    {COMPLAINT_HARMLESS, false, "log archive is corrupt",
     "The system's log could not be read, so signposts may be missing. Restart the Mac if you need "
     "them."},
};

static const struct known_message *find_message(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (strstr(text, messages[i].part))
            return &messages[i];
    return NULL;
}

enum complaint_kind messages_classify(const char *text)
{
    const struct known_message *message = find_message(text);
    return message ? message->complaint_kind : COMPLAINT_UNKNOWN;
}

static bool is_routine(const char *line)
{
    static const char *const starts[] = {
        "Starting recording", "Ctrl-C to stop",      "Reached specified", "Stopping recording",
        "Target app exited",  "Recording completed", "Recording failed",  "Output file saved",
        "Run issues were",    "Finished export",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(line, starts[i]))
            return true;
    return false;
}

/* xctrace's output without its routine progress lines, on one line. */
static struct buffer complaints_in(const char *text)
{
    struct buffer complaints = {0};
    for (size_t length; *(text += strspn(text, " \t\r\n*")); text += length) {
        length = strcspn(text, "\r\n");
        if (!is_routine(text))
            buffer_printf(&complaints, "%s%.*s", complaints.size ? " " : "", (int)length, text);
    }
    return complaints;
}

enum complaint_kind messages_explain(const struct tool_run_result *result, const char *what,
                                     struct error *error)
{
    const struct known_message *message = find_message(result->text);
    struct buffer complaints = complaints_in(result->text);
    struct tool_run_result brief = *result;
    brief.text = buffer_text(&complaints);
    if (!message)
        tool_run_explain(&brief, what, error);
    else if (message->is_quoted)
        error_set(error, "%s xctrace said: %s", message->meaning, brief.text);
    else
        error_set(error, "%s", message->meaning);
    buffer_release(&complaints);
    return message ? message->complaint_kind : COMPLAINT_UNKNOWN;
}
