/* The latest lines of a stream of text, within a limit. Zeroed, it is empty. */
#pragma once

#include "core/base/buffer.h"

struct scrollback {
    struct buffer text;
    size_t dropped_lines;
};

void scrollback_add(struct scrollback *scrollback, const char *bytes, size_t size, size_t limit);
