#include "tui/doctor/findings.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "core/base/error.h"
#include "core/base/text.h"

enum {
    LEAST_WRAP_WIDTH = 30,
};

static const char *const status_names[] = {"ok", "unavailable", "wrong"};

/* Programs' own messages are quoted, so the text is made into one printable line. */
static char *as_one_line(char *text)
{
    struct buffer line = {0};
    char *rest = NULL;
    for (char *word = strtok_r(text, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest)) {
        buffer_add_text(&line, line.size ? " " : "");
        text_add_printable(&line, word);
    }
    return line.data ? line.data : xstrdup("");
}

/* On a terminal that has room for it, the detail is wrapped within its own column. */
static void print_finding(const struct finding *finding, FILE *out)
{
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    int indent = fprintf(out, "%-11s  %-15s  ", status_names[finding->status], finding->name);
    int room = size.ws_col - indent;
    const char *rest = finding->detail;
    while (room >= LEAST_WRAP_WIDTH && strlen(rest) > (size_t)room) {
        int length = room;
        while (length > 0 && rest[length] != ' ')
            length--;
        if (length == 0)
            break;
        fprintf(out, "%.*s\n%*s", length, rest, indent, "");
        rest += length + 1;
    }
    fprintf(out, "%s\n", rest);
    fflush(out);
}

bool findings_add(struct findings *findings, const char *name, enum finding_status status,
                  const char *format, ...)
{
    struct error detail;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail.text, sizeof detail.text, format, arguments);
    va_end(arguments);

    findings->items = xreserve(findings->items, &findings->capacity, findings->count + 1,
                               sizeof *findings->items);
    struct finding *finding = &findings->items[findings->count++];
    finding->name = findings->subject ? xasprintf("%s %s", findings->subject, name) : xstrdup(name);
    finding->status = status;
    finding->detail = as_one_line(detail.text);
    if (findings->echo)
        print_finding(finding, findings->echo);
    return status == FINDING_OK;
}

const struct finding *findings_find(const struct findings *findings, const char *name)
{
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].name, name) == 0)
            return &findings->items[i];
    return NULL;
}

size_t findings_count(const struct findings *findings, enum finding_status status)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].status == status;
    return count;
}

void findings_print_json(const struct findings *findings, bool is_healthy, FILE *out)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_array_append_new(checks,
                              json_pack("{ss ss ss}", "name", finding->name, "verdict",
                                        status_names[finding->status], "detail", finding->detail));
    }
    json_t *report = json_pack("{si sb so}", "version", 1, "ok", is_healthy, "checks", checks);
    json_dumpf(report, out, 0);
    fputc('\n', out);
    json_decref(report);
}

void findings_release(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].name);
        free(findings->items[i].detail);
    }
    free(findings->items);
    *findings = (struct findings){0};
}
