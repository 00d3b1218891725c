/* Cuts a report into lines, whichever of LF, CRLF and CR ends them. */
#pragma once

#include <stdbool.h>

#include "core/base/buffer.h"
#include "core/base/error.h"

/* Set the first three, and zero the rest. */
struct line_reader {
    const char *name;                                            /* of the input, for messages */
    int (*take)(void *context, char *line, struct error *error); /* without trailing space */
    void *context;

    struct buffer line; /* what has no end yet */
    size_t count;
    bool follows_cr;
};

/* An error gains the input's name and the line's number. */
int line_reader_feed(struct line_reader *reader, const char *bytes, size_t size,
                     struct error *error);

/* Takes a last line that has no end. */
int line_reader_finish(struct line_reader *reader, struct error *error);

void line_reader_release(struct line_reader *reader);
