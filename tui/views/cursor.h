/* The selected row of a list that scrolls. Zeroed, it is at the top. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tui/views/action.h"

struct cursor {
    size_t row;
    size_t first_shown;
    size_t page; /* rows on the screen at the last cursor_fit() */
};

/* Returns false if the action is no vertical movement. */
bool cursor_move(struct cursor *cursor, enum action action, size_t row_count);

/* Before drawing: keeps the row within the list, and scrolls so that it is on the screen. */
void cursor_fit(struct cursor *cursor, size_t row_count, int rows_on_screen);
