/* A program's output as plain lines: what a terminal would have left of it, without its tricks. */
#pragma once

#include "core/base/buffer.h"

struct transcript_line {
    size_t number; /* from 0, in the bytes that were read */
    size_t offset; /* of its text, which ends in a NUL */
};

/* Zeroed, it is empty. */
struct transcript {
    struct buffer text;
    struct transcript_line *lines;
    size_t count;
    size_t capacity;
};

/*
 * Replaces the lines by those of `bytes` that hold `search`. Escape sequences and control bytes are
 * dropped, tabs become spaces, and text after a carriage return replaces its line.
 */
void transcript_read(struct transcript *transcript, const struct buffer *bytes, const char *search);

const char *transcript_text(const struct transcript *transcript, size_t line);

/* The first line whose number is at least this, or `count`. */
size_t transcript_find(const struct transcript *transcript, size_t number);

void transcript_release(struct transcript *transcript);
