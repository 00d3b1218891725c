/* Beside a table on a wide terminal: the callers, hottest lines and heaviest stack of a symbol. */
#pragma once

#include "core/annotate/digest.h"
#include "tui/views/view.h"

/* Zeroed, it is empty. It is worked out when it is first drawn, and is of one profile. */
struct side_panel {
    struct digest digest;
    uint32_t symbol_plus_one;
};

/* Cuts the panel's columns off the right of a canvas, and returns them: none if it is narrow. */
struct canvas side_panel_take_room(struct canvas *table);

void side_panel_draw(struct side_panel *panel, const struct view_context *context,
                     const struct canvas *canvas, uint32_t symbol);

/* Empties it, for the next profile. */
void side_panel_release(struct side_panel *panel);
