#include "collectors/sample/spindump_lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

#define INTERVAL_LIMIT_NS (60 * NS_PER_S)

/* Names may hold any mark, so a line is taken apart from its end. */
static char *find_last(char *text, const char *mark)
{
    char *last = NULL;
    for (char *found = text; (found = strstr(found, mark)); found++)
        last = found;
    return last;
}

static char *cut_at_last(char *text, const char *mark)
{
    return lines_cut_at(find_last(text, mark), mark);
}

static bool read_count(const char *text, char **end, uint32_t *count)
{
    unsigned long long number = strtoull(text, end, 10);
    *count = (uint32_t)number;
    return isdigit((unsigned char)*text) && number <= UINT32_MAX;
}

bool spindump_steps(const char *text, uint32_t *steps, int64_t *interval_ns)
{
    if (!text_starts_with(text, "Steps:") || !strstr(text, " sampling interval"))
        return false;
    char *end;
    text += strlen("Steps:");
    if (!read_count(text + strspn(text, " \t"), &end, steps) || !text_starts_with(end, " ("))
        return false;
    double interval = strtod(end + strlen(" ("), &end);
    interval *= (double)(text_starts_with(end, "ms") ? NS_PER_MS
                         : *end == 's'               ? NS_PER_S
                                                     : NS_PER_US);
    *interval_ns = interval >= 1 && interval <= (double)INTERVAL_LIMIT_NS ? (int64_t)interval : 0;
    return *interval_ns > 0;
}

bool spindump_process(char *text, struct title_line *title)
{
    const char *pid = text_starts_with(text, "Process:") ? cut_at_last(text, " [") : NULL;
    if (!pid)
        return false;
    long number = strtol(pid, NULL, 10);
    title->pid = number >= 0 && number <= INT32_MAX ? (int)number : PID_UNKNOWN;
    title->process = text + strlen("Process:") + strspn(text + strlen("Process:"), " \t");
    return true;
}

bool spindump_thread(char *text, struct thread *thread, uint32_t *count)
{
    char *samples = text_starts_with(text, "Thread ") ? find_last(text, " sample") : NULL;
    if (!samples)
        return false;
    char *end;
    while (samples > text && isdigit((unsigned char)samples[-1]))
        samples--;
    if (!read_count(samples, &end, count))
        return false;
    *samples = '\0';
    *thread = (struct thread){.tid = strtoull(text + strlen("Thread "), NULL, 16)};
    char *name = lines_cut_at(text, "Thread name \""),
         *queue = lines_cut_at(text, "DispatchQueue ");
    if (name)
        cut_at_last(name, "\"");
    /* Before macOS 10.15 a queue has only its number, and the main one's is 1. */
    thread->is_main = queue && (text_starts_with(queue, "1 ") ||
                                text_starts_with(queue, "\"com.apple.main-thread\""));
    queue = queue && *queue == '"' && cut_at_last(queue + 1, "\"") ? queue + 1 : NULL;
    thread->name = name ? name : thread->is_main ? "Main Thread" : queue;
    return true;
}

/* "blocked by wait4 on NAME [7]", "... waiting for NAME [7] thread 0x1f", "... for this thread" */
static void read_blocker(char *text, int pid, struct state_note *note)
{
    static const char *const leads[] = {" waiting for ", " owned by ", " on ", " to ", " for "};
    const char *tid = strstr(text, " thread 0x");
    note->owner_tid = tid ? strtoull(tid + strlen(" thread "), NULL, 16) : 0;
    note->waits_for_itself = strstr(text, " this thread");
    const char *other_pid = cut_at_last(text, " [");
    if (!other_pid || strtol(other_pid, NULL, 10) == pid)
        return;
    for (size_t i = 0; i < COUNT_OF(leads) && !note->peer; i++)
        note->peer = lines_cut_at(text, leads[i]);
}

/* A plain wait has no note. */
static struct state_note read_note(char *text, int pid)
{
    struct state_note note = {.state = STATE_BLOCKED};
    char *blocker = lines_cut_at(text, "blocked by");
    if (blocker)
        read_blocker(blocker, pid, &note);
    else if (strstr(text, "running"))
        note.state = STATE_RUNNING;
    else if (strstr(text, "runnable") || strstr(text, "preempted"))
        note.state = STATE_RUNNABLE;
    else
        note.is_suspended = strstr(text, "suspended");
    return note;
}

/* Cuts "(FILE:LINE in IMAGE + 4104)" off the end. An image's name may have brackets of its own. */
static void read_place(char *text, struct frame_text *frame)
{
    size_t length = strlen(text), at = length;
    if (length == 0 || text[length - 1] != ')')
        return;
    for (int depth = 0; at > 0 && (at == length || depth > 0);) {
        at--;
        depth += (text[at] == ')') - (text[at] == '(');
    }
    char *place = text + at + 1;
    const char *offset = at > 0 && text[at - 1] == ' ' ? cut_at_last(place, " + ") : NULL;
    if (!offset)
        return;
    text[at - 1] = '\0';
    frame->image_offset = strtoull(offset, NULL, 10);
    char *colon = strchr(place, ':');
    char *image = colon && isdigit((unsigned char)colon[1]) ? lines_cut_at(colon, " in ") : NULL;
    frame->image = image ? image : place;
    if (image) {
        *colon = '\0';
        frame->file = place;
        frame->line = (uint32_t)strtoul(colon + 1, NULL, 10);
    }
}

bool spindump_frame(char *text, int pid, struct frame_text *frame, uint32_t *count)
{
    *frame = (struct frame_text){.image_offset = OFFSET_UNKNOWN, .is_kernel = *text == '*'};
    if (!read_count(text + frame->is_kernel, &text, count) || *text != ' ')
        return false;
    text += strspn(text, " ");
    char *address = cut_at_last(text, " [0x"), *note = text + strlen(text);
    if (address)
        frame->address = strtoull(address, &note, 16);
    else if (*text != '<' && *text != '?') /* "<truncated backtrace>", "???" */
        return false;
    frame->note = read_note(note, pid);
    read_place(text, frame);
    char *distance = find_last(text, " + ");
    if (distance && isdigit((unsigned char)distance[strlen(" + ")]))
        frame->symbol_offset = strtoull(lines_cut_at(distance, " + "), NULL, 10);
    frame->name = *text && strcmp(text, "???") != 0 ? text : NULL;
    return true;
}
