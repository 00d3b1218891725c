/* What the screen's files share: screen.c runs it, commands.c obeys keys, and layout.c draws. */
#pragma once

#include "tui/cli/app.h"
#include "tui/screen/prompt.h"
#include "tui/screen/query.h"
#include "tui/screen/scrollback.h"
#include "tui/screen/terminal.h"
#include "tui/views/view.h"

/* Those before VIEW_SYMBOL have a digit for a key. */
enum view_id {
    VIEW_TOP,
    VIEW_TREE,
    VIEW_FLAME,
    VIEW_THREADS,
    VIEW_FRAMES,
    VIEW_OUTPUT,
    VIEW_SYMBOL,
    VIEW_ANNOTATE,
    VIEW_HELP,
    VIEW_COUNT,
};

extern const struct view_type *const view_types[VIEW_COUNT];

struct screen {
    struct app app;
    struct terminal *terminal; /* NULL once it has been closed */
    uv_timer_t refresh;

    struct view_context context;
    struct query query;
    bool is_frozen;

    void *views[VIEW_COUNT];
    enum view_id trail[VIEW_COUNT]; /* Esc goes back along it; the last is in front */
    size_t trail_length;
    enum view_id updated; /* the one that had the last update */

    struct prompt prompt;
    struct buffer message; /* over the bottom rows, until a key or its time is up */
    uint64_t message_until_ms;
    struct scrollback notices;
    struct scrollback output;
    char drawn_phase[sizeof((struct session_status *)0)->phase];
    bool has_drawn_samples;
};

static inline enum view_id screen_front(const struct screen *screen)
{
    return screen->trail[screen->trail_length - 1];
}

/* screen.c */
void screen_say(struct screen *screen, const char *format, ...) PRINTF_LIKE(2, 3);
void screen_update_view(struct screen *screen);
void screen_query(struct screen *screen);
void screen_quit(struct screen *screen);

/* commands.c */
void screen_take_key(struct screen *screen, int key);

/* layout.c */
void screen_draw(const struct screen *screen, const struct canvas *canvas);

/* header.c; returns the rows that it took */
int screen_draw_header(const struct screen *screen, const struct canvas *canvas);
