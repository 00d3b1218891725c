/*
 * The one table of keys and views. The screen's views, their tabs, the help screen and the man
 * page's list of keys all come from it.
 */
#pragma once

#include <stdio.h>

#include "tui/views/view.h"

enum {
    KEYS_PER_ACTION = 3,
};

struct binding {
    enum action action; /* ACTION_NONE in a heading */
    int keys[KEYS_PER_ACTION];
    const char *help;
    const struct view_type *view; /* that it opens, or NULL; each view is in one row */
};

/* Ends in an entry without help. */
extern const struct binding bindings[];

/* The key is a code of getch(). NULL if it is not bound. */
const struct binding *binding_of_key(int key);

struct key_names {
    char text[32];
};

/* "Up k" */
struct key_names binding_key_names(const struct binding *binding);

void bindings_print(FILE *out);
