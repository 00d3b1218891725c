/* A line that the user types at the bottom of the screen. */
#pragma once

#include "tui/views/action.h"
#include "tui/views/canvas.h"

struct prompt {
    enum action purpose; /* what opened it; ACTION_NONE while it is closed */
    const char *label;
    char text[256];
    bool is_suggestion; /* the first character typed replaces the text */
};

enum prompt_outcome {
    PROMPT_EDITING,
    PROMPT_ACCEPTED,
    PROMPT_CANCELLED,
};

/* The label is borrowed. */
void prompt_open(struct prompt *prompt, enum action purpose, const char *label, const char *text);
enum prompt_outcome prompt_take_key(struct prompt *prompt, int key);
void prompt_draw(const struct prompt *prompt, const struct canvas *canvas);
