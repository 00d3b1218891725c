/*
 * The terminal on standard output: its modes, its size and its keys. One frame at most is on its
 * way at any time, so a slow link gets fewer frames and never a backlog.
 */
#pragma once

#include <uv.h>

#include "core/base/error.h"
#include "tui/views/canvas.h"

struct terminal;

struct terminal_hooks {
    void *context;
    void (*draw)(void *context, const struct canvas *canvas);
    void (*key)(void *context, int key); /* a code of getch(); Enter is '\r' */
    void (*lost)(void *context);
};

/* The caller already handles SIGINT, SIGTERM and SIGTSTP, or curses would. */
struct terminal *terminal_open(uv_loop_t *loop, bool ascii, const struct terminal_hooks *hooks,
                               struct error *error);

/* Has `draw` called soon. Only the cells that changed are sent. */
void terminal_redraw(struct terminal *terminal);

/* The same, but sends every cell. */
void terminal_repaint(struct terminal *terminal);

/* Gives the terminal back to the shell, or takes it again. */
void terminal_suspend(struct terminal *terminal, bool is_suspended);

/* Restores the terminal. No hook is called after this, which a hook may call. */
void terminal_close(struct terminal *terminal);
