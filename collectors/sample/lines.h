/* The kinds of line in a report of /usr/bin/sample. Each parser cuts its line into strings. */
#pragma once

#include "core/events/batch.h"

/* "Analysis of sampling NAME (pid 7) every 1 millisecond" */
struct title_line {
    const char *process;
    int pid;
    int64_t interval_ns;
};

/* "    + ! 12 TEXT", with two columns for each level. */
struct graph_line {
    size_t level; /* 0 for a thread */
    uint32_t count;
    char *text;
};

/* "NAME  (in IMAGE) + 8  [0x1000]  FILE:LINE" */
struct frame_text {
    const char *name; /* NULL for "???" */
    const char *image;
    const char *file;
    uint32_t line;
    uint64_t address;
    bool has_more_addresses; /* the count is that of several instructions together */
};

/* "0x1000 - 0x1fff +NAME (VERSION) <UUID> PATH" */
struct image_line {
    uint64_t start, last;
    const char *id;
    const char *path;
};

/* These return false if the line is of another kind. */
bool lines_title(char *line, struct title_line *title);
bool lines_graph(char *line, struct graph_line *node);
bool lines_image(char *line, struct image_line *image);

struct frame_text lines_frame(char *text);

/* "Thread_7: NAME   DispatchQueue_1: QUEUE  (serial)". The process is left unknown. */
struct thread lines_thread(char *text);

/* Whether a thread whose innermost frame this is was blocked. */
bool lines_is_waiting(const struct frame_text *leaf);

/* Whether it had yet to run its first instruction: it was held, by a launcher or by Gatekeeper. */
bool lines_is_unstarted(const struct frame_text *leaf);
