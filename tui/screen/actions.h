/* What a key can ask for. One table gives the keys, the help screen and the man page's list. */
#pragma once

#include <stdio.h>

enum action {
    ACTION_NONE,

    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_OPEN,
    ACTION_BACK,

    ACTION_VIEW_TOP,
    ACTION_VIEW_TREE,
    ACTION_VIEW_FLAME,
    ACTION_VIEW_THREADS,
    ACTION_VIEW_FRAMES,
    ACTION_VIEW_OUTPUT,
    ACTION_ANNOTATE,

    ACTION_SEARCH,
    ACTION_SORT,
    ACTION_GROUP,
    ACTION_UNITS,
    ACTION_COUNTERS,
    ACTION_ZOOM_IMAGE,
    ACTION_ZOOM_THREAD,
    ACTION_ZOOM_PROCESS,
    ACTION_HIDE_KERNEL,
    ACTION_HIDE_USER,
    ACTION_HIDE_SYSTEM,
    ACTION_BASELINE,

    ACTION_TOGGLE,
    ACTION_HEAVIEST,
    ACTION_INVERT,
    ACTION_FOCUS,
    ACTION_RECURSION,
    ACTION_RENDER_THREAD,

    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_WIDEN,
    ACTION_NARROW,
    ACTION_LIVE,
    ACTION_NEXT_MARKER,
    ACTION_PREVIOUS_MARKER,
    ACTION_FREEZE,
    ACTION_RESET,

    ACTION_SAVE,
    ACTION_EXPORT,
    ACTION_REPAINT,
    ACTION_HELP,
    ACTION_QUIT,
};

enum {
    KEYS_PER_ACTION = 3,
};

struct binding {
    enum action action; /* ACTION_NONE in a heading */
    int keys[KEYS_PER_ACTION];
    const char *help;
};

/* Ends in an entry without help. */
extern const struct binding bindings[];

/* The key is a code of getch(). */
enum action action_of_key(int key);

struct key_names {
    char text[32];
};

/* "Up k" */
struct key_names binding_key_names(const struct binding *binding);

void bindings_print(FILE *out);
