#include "tui/cli/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

void message_print(const char *text)
{
    struct buffer out = {0};
    buffer_add_text(&out, "xctop: ");
    char *lines = xstrdup(text);
    for (char *rest = lines; rest;) {
        text_add_printable(&out, strsep(&rest, "\n"));
        buffer_add_text(&out, "\n");
    }
    fputs(out.data, stderr);
    free(lines);
    buffer_release(&out);
}
