#include "collectors/sample/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum {
    GRAPH_INDENT = 4,
    INTERVAL_LIMIT_MS = 60 * 1000,
};

/* Ends the text where `mark` first stands, and returns what follows the mark, or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *found = text ? strstr(text, mark) : NULL;
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(mark);
}

bool lines_title(char *line, struct title_line *title)
{
    if (!text_starts_with(line, "Analysis of sampling "))
        return false;
    title->process = line + strlen("Analysis of sampling ");
    char *pid = cut_at(line, " (pid ");
    char *interval = cut_at(pid, ") every ");
    if (!interval || pid < title->process)
        return false;
    long number = strtol(pid, NULL, 10);
    double ms = strtod(interval, NULL);
    title->pid = number >= 0 && number <= INT32_MAX ? (int)number : PID_UNKNOWN;
    title->interval_ns = ms > 0 && ms <= INTERVAL_LIMIT_MS ? (int64_t)(ms * NS_PER_MS) : 0;
    return title->interval_ns > 0;
}

bool lines_graph(char *line, struct graph_line *node)
{
    size_t indent = strspn(line, " +!:|");
    if (indent < GRAPH_INDENT || indent % 2 || !isdigit((unsigned char)line[indent]))
        return false;
    char *end;
    unsigned long long count = strtoull(line + indent, &end, 10);
    if (*end != ' ' || count > UINT32_MAX)
        return false;
    *node = (struct graph_line){(indent - GRAPH_INDENT) / 2, (uint32_t)count, end + 1};
    return true;
}

bool lines_image(char *line, struct image_line *image)
{
    char *path = cut_at(line, "> ");
    char *id = strrchr(line, '<');
    char *last = cut_at(line, " - ");
    if (!path || !id || !last)
        return false;
    char *next = id;
    for (const char *digit = id + 1; *digit; digit++)
        if (isxdigit((unsigned char)*digit))
            *next++ = (char)tolower((unsigned char)*digit);
    *next = '\0';
    *image = (struct image_line){strtoull(line, NULL, 16), strtoull(last, NULL, 16), id, path};
    return true;
}

struct frame_text lines_frame(char *text)
{
    struct frame_text frame = {0};
    char *address = cut_at(text, "  [0x");
    char *place = cut_at(address, "]");
    char *image = cut_at(text, "  (in ");
    char *image_end = image ? strrchr(image, ')') : NULL;
    char *line = place ? strrchr(place, ':') : NULL;
    if (*text && strcmp(text, "???") != 0)
        frame.name = text;
    if (address) {
        frame.address = strtoull(address, NULL, 16);
        frame.has_more_addresses = strchr(address, ',');
    }
    if (image_end && *image != '<') { /* "<unknown binary>" */
        *image_end = '\0';
        frame.image = image;
    }
    if (line) {
        *line = '\0';
        frame.file = place + strspn(place, " ");
        frame.line = (uint32_t)strtoul(line + 1, NULL, 10);
    }
    return frame;
}

struct thread lines_thread(char *text)
{
    struct thread thread = {.pid = PID_UNKNOWN};
    char *queue = cut_at(cut_at(text, "   DispatchQueue_"), ": ");
    cut_at(queue, "  (");
    thread.name = cut_at(text, ": ");
    if (text_starts_with(text, "Thread_"))
        thread.tid = strtoull(text + strlen("Thread_"), NULL, 10);
    thread.is_main = (queue && strcmp(queue, "com.apple.main-thread") == 0) ||
                     (thread.name && strcmp(thread.name, "Main Thread") == 0);
    if (!thread.name)
        thread.name = thread.is_main ? "Main Thread" : queue;
    return thread;
}

static bool is_named_in(const struct frame_text *frame, const char *image)
{
    return frame->name && frame->image && strcmp(frame->image, image) == 0;
}

bool lines_is_unstarted(const struct frame_text *leaf)
{
    return is_named_in(leaf, "dyld") && strcmp(leaf->name, "_dyld_start") == 0;
}

/* read() and write() are left out: they are as likely to be working as waiting. */
static bool only_waits(const char *name)
{
    static const char *const calls[] = {
        "__accept",
        "__pselect",
        "__psynch_cvwait",
        "__psynch_mutexwait",
        "__psynch_rw_rdlock",
        "__psynch_rw_wrlock",
        "__recvfrom",
        "__recvmsg",
        "__select",
        "__semwait_signal",
        "__sigsuspend",
        "__sigwait",
        "__ulock_wait",
        "__ulock_wait2",
        "__wait4",
        "__workq_kernreturn",
        "kevent",
        "kevent64",
        "kevent_id",
        "kevent_qos",
        "mach_msg2_trap",
        "mach_msg_trap",
        "mach_wait_until",
        "poll",
        "select",
        "semaphore_timedwait_trap",
        "semaphore_wait_signal_trap",
        "semaphore_wait_trap",
        "waitid",
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!text_starts_with(name, calls[i]))
            continue;
        const char *variant = name + strlen(calls[i]);
        if (!*variant || *variant == '$' || strcmp(variant, "_nocancel") == 0)
            return true;
    }
    return false;
}

bool lines_is_waiting(const struct frame_text *leaf)
{
    return lines_is_unstarted(leaf) ||
           (is_named_in(leaf, "libsystem_kernel.dylib") && only_waits(leaf->name));
}
