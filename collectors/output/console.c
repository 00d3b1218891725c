#include "collectors/output/console.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 256 << 10, /* the lower, so that in a shared outlet it crowds out no report */
    REPORT_LIMIT = 1 << 20,
    MESSAGE_LIMIT = 1 << 20,
};

struct console console_make(void)
{
    struct stat out, err;
    bool are_one = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                   out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    struct console console = {.out = outlet_new(STDOUT_FILENO)};
    console.err = are_one ? console.out : outlet_new(STDERR_FILENO);
    return console;
}

void console_release(struct console *console)
{
    if (console->err != console->out)
        outlet_free(console->err);
    outlet_free(console->out);
    *console = (struct console){0};
}

void console_add_message(struct console *console, struct buffer *message)
{
    if (!outlet_backlog(console->err))
        console->message_bytes = 0;
    if (console->message_bytes < MESSAGE_LIMIT) {
        console->message_bytes += message->size;
        outlet_add(console->err, message);
    }
    buffer_release(message);
}

void console_add_output(struct console *console, const char *bytes, size_t size)
{
    struct buffer copy = {0};
    buffer_add(&copy, bytes, size);
    outlet_add(console->err, &copy);
}

bool console_is_full_of_output(const struct console *console)
{
    return outlet_backlog(console->err) >= OUTPUT_LIMIT;
}

bool console_is_full_of_reports(const struct console *console)
{
    return outlet_backlog(console->out) >= REPORT_LIMIT;
}

bool console_has_backlog(const struct console *console)
{
    return outlet_backlog(console->out) || outlet_backlog(console->err);
}

void console_hurry(struct console *console, enum patience patience)
{
    outlet_hurry(console->out, patience);
    outlet_hurry(console->err, patience);
}

void console_hurry_errors(struct console *console, enum patience patience)
{
    if (console->err != console->out)
        outlet_hurry(console->err, patience);
}
