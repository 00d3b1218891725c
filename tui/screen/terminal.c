#include "tui/screen/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "tui/screen/crash.h"
#include "tui/screen/painter.h"

enum {
    ESCAPE_DELAY_MS = 25,
    /* A terminal that hung up stays readable and gives no key, on some systems without error. */
    EMPTY_READ_LIMIT = 100,
};

struct terminal {
    struct terminal_hooks hooks;
    struct canvas canvas;
    struct termios shell_modes;
    FILE *keyboard;
    SCREEN *curses;
    WINDOW *key_pad; /* getch() on a pad does not refresh, as it would on a window */
    struct painter *painter;

    uv_poll_t key_poll;
    uv_idle_t frame_due;
    uv_signal_t resized;
    int open_handles;

    bool wants_frame, wants_repaint;
    bool has_yielded;
    bool is_closed;
    int empty_reads;
};

static void fit_to_window(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
}

static void on_frame_due(uv_idle_t *handle)
{
    struct terminal *terminal = handle->data;
    /* The loop polls once between a change of the model and its drawing: both can be long. */
    terminal->has_yielded = !terminal->has_yielded;
    if (terminal->has_yielded)
        return;
    uv_idle_stop(handle);
    if (painter_is_busy(terminal->painter))
        return;
    if (terminal->wants_repaint) {
        fit_to_window();
        clearok(curscr, TRUE);
    }
    terminal->wants_frame = terminal->wants_repaint = false;
    terminal->canvas.rows = LINES;
    terminal->canvas.columns = COLS;
    erase();
    terminal->hooks.draw(terminal->hooks.context, &terminal->canvas);
    wnoutrefresh(stdscr);
    painter_begin(terminal->painter, PAINT_FRAME);
}

void terminal_redraw(struct terminal *terminal)
{
    terminal->wants_frame = true;
    uv_idle_start(&terminal->frame_due, on_frame_due);
}

void terminal_repaint(struct terminal *terminal)
{
    terminal->wants_repaint = true;
    terminal_redraw(terminal);
}

static int usual_code_of(int key)
{
    if (key == '\n' || key == KEY_ENTER)
        return '\r';
    return key == '\b' || key == 0x7f ? KEY_BACKSPACE : key;
}

static void on_keys(uv_poll_t *handle, int status, int events)
{
    (void)events;
    struct terminal *terminal = handle->data;
    if (status < 0 || terminal->empty_reads > EMPTY_READ_LIMIT) {
        terminal->hooks.lost(terminal->hooks.context);
    } else if (painter_is_busy(terminal->painter)) {
        uv_poll_stop(handle);
    } else {
        terminal->empty_reads++;
        for (int key; !terminal->is_closed && (key = wgetch(terminal->key_pad)) != ERR;) {
            terminal->empty_reads = 0;
            terminal->hooks.key(terminal->hooks.context, usual_code_of(key));
        }
    }
}

static void on_painter_idle(void *context)
{
    struct terminal *terminal = context;
    if (!uv_is_active((uv_handle_t *)&terminal->key_poll))
        uv_poll_start(&terminal->key_poll, UV_READABLE, on_keys);
    if (terminal->wants_frame)
        terminal_redraw(terminal);
}

static void on_resized(uv_signal_t *handle, int number)
{
    (void)number;
    terminal_repaint(handle->data);
}

/*
 * Standard input may be carrying a recording. The device is opened by its own name, because macOS
 * cannot poll /dev/tty. After su it may be closed to us, but the inherited descriptor still reads.
 */
static FILE *open_keyboard(void)
{
    const char *device = ttyname(STDOUT_FILENO);
    int descriptor = device && strcmp(device, "/dev/tty") != 0
                         ? open(device, O_RDONLY | O_NOCTTY | O_CLOEXEC)
                         : -1;
    if (descriptor < 0)
        descriptor = fcntl(isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return descriptor < 0 ? NULL : fdopen(descriptor, "r");
}

/* A new terminal's own entry is often missing on the machine that it logs in to. */
static SCREEN *start_curses(FILE *keyboard)
{
    static const char *const types[] = {NULL, "xterm-256color", "xterm", "vt100"};
    SCREEN *curses = NULL;
    for (size_t i = 0; !curses && i < COUNT_OF(types); i++)
        curses = newterm(types[i], stdout, keyboard);
    return curses;
}

static void set_modes(struct terminal *terminal)
{
    /* Until it has once been left and entered again, ncurses writes each cursor move by itself. */
    endwin();
    doupdate();
    cbreak();
    noecho();
    nonl();
    typeahead(-1);
    curs_set(0);
    leaveok(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    terminal->key_pad = newpad(1, 1);
    keypad(terminal->key_pad, TRUE);
    nodelay(terminal->key_pad, TRUE);
    def_prog_mode();
    terminal->canvas.colour = canvas_start_colours();
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct terminal *terminal = handle->data;
    if (--terminal->open_handles > 0)
        return;
    fclose(terminal->keyboard);
    free(terminal);
}

static void close_handles(struct terminal *terminal)
{
    terminal->is_closed = true;
    uv_close((uv_handle_t *)&terminal->key_poll, on_handle_closed);
    uv_close((uv_handle_t *)&terminal->frame_due, on_handle_closed);
    uv_close((uv_handle_t *)&terminal->resized, on_handle_closed);
}

static int open_handles(struct terminal *terminal, uv_loop_t *loop)
{
    int descriptor = fileno(terminal->keyboard);
    int flags = fcntl(descriptor, F_GETFL);
    int status = uv_poll_init(loop, &terminal->key_poll, descriptor);
    /* libuv has made it non-blocking, and with it perhaps the shell's descriptor and our output. */
    fcntl(descriptor, F_SETFL, flags);
    if (status < 0)
        return status;
    uv_idle_init(loop, &terminal->frame_due);
    uv_signal_init(loop, &terminal->resized);
    terminal->key_poll.data = terminal->frame_due.data = terminal->resized.data = terminal;
    terminal->open_handles = 3;
    uv_poll_start(&terminal->key_poll, UV_READABLE, on_keys);
    uv_signal_start(&terminal->resized, on_resized, SIGWINCH);
    return 0;
}

struct terminal *terminal_open(uv_loop_t *loop, bool ascii, const struct terminal_hooks *hooks,
                               struct error *error)
{
    struct terminal *terminal = xcalloc(1, sizeof *terminal);
    terminal->hooks = *hooks;
    terminal->keyboard = open_keyboard();
    int status = terminal->keyboard ? open_handles(terminal, loop) : uv_translate_sys_error(errno);
    if (status < 0) {
        error_set(error, "cannot read keys from the terminal: %s. With -b, xctop needs none.",
                  uv_strerror(status));
        if (terminal->keyboard)
            fclose(terminal->keyboard);
        free(terminal);
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    terminal->canvas.ascii = ascii || strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
    tcgetattr(STDOUT_FILENO, &terminal->shell_modes);
    terminal->curses = start_curses(terminal->keyboard);
    if (!terminal->curses) {
        error_set(error, "there is no terminfo entry for this terminal, nor for xterm or vt100. "
                         "Set TERMINFO to their folder, or use -b.");
        close_handles(terminal);
        return NULL;
    }
    crash_guard_terminal(true);
    set_modes(terminal);
    terminal->painter = painter_new(loop, on_painter_idle, terminal);
    terminal_repaint(terminal);
    return terminal;
}

/* Returns false if the link has stalled, in which case only the modes are restored. */
static bool leave(struct terminal *terminal)
{
    painter_begin(terminal->painter, PAINT_LEAVE);
    if (painter_wait(terminal->painter))
        return true;
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal->shell_modes);
    return false;
}

void terminal_suspend(struct terminal *terminal, bool is_suspended)
{
    if (is_suspended) {
        leave(terminal);
        return;
    }
    /* On this thread, so that after `bg` SIGTTOU stops us until the terminal is ours again. */
    if (!painter_is_busy(terminal->painter))
        reset_prog_mode();
    terminal_repaint(terminal);
}

void terminal_close(struct terminal *terminal)
{
    if (leave(terminal))
        delscreen(terminal->curses);
    painter_free(terminal->painter);
    crash_guard_terminal(false);
    close_handles(terminal);
}
