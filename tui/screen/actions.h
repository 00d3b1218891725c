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

struct screen;

struct binding {
    enum action action; /* ACTION_NONE in a heading */
    int keys[KEYS_PER_ACTION];
    const char *help;
    void (*run)(struct screen *, const struct binding *); /* if the view ignores it; may be NULL */
    const struct view_type *view; /* that it opens, or NULL; each view is in one row */
};

/* In commands.c. Ends in an entry without help. The screen opens on the first view. */
extern const struct binding bindings[];

/* The key is a code of getch(). NULL if it is not bound. */
const struct binding *binding_of_key(int key);

struct key_names {
    char text[32];
};

/* "Up k" */
struct key_names binding_key_names(const struct binding *binding);

void bindings_print(FILE *out);
