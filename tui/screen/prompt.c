#include "tui/screen/prompt.h"

#include <curses.h>
#include <string.h>

#include "core/base/text.h"

enum {
    KILL_LINE = 'u' & 0x1f,
};

void prompt_open(struct prompt *prompt, enum action purpose, const char *label, const char *text)
{
    *prompt = (struct prompt){.purpose = purpose, .label = label, .is_suggestion = *text != '\0'};
    snprintf(prompt->text, sizeof prompt->text, "%s", text);
}

static size_t without_last_character(const char *text, size_t length)
{
    while (length > 0 && (text[length - 1] & 0xc0) == 0x80)
        length--;
    return length > 0 ? length - 1 : 0;
}

enum prompt_outcome prompt_take_key(struct prompt *prompt, int key)
{
    if (key == '\r')
        return PROMPT_ACCEPTED;
    if (key == '\033')
        return PROMPT_CANCELLED;
    bool is_text = key >= ' ' && key <= 0xff;
    size_t length =
        key == KILL_LINE || (is_text && prompt->is_suggestion) ? 0 : strlen(prompt->text);
    if (key == KEY_BACKSPACE)
        length = without_last_character(prompt->text, length);
    else if (is_text && length + 1 < sizeof prompt->text)
        prompt->text[length++] = (char)key;
    prompt->text[length] = '\0';
    prompt->is_suggestion = false;
    return PROMPT_EDITING;
}

void prompt_draw(const struct prompt *prompt, const struct canvas *canvas)
{
    int column =
        canvas_text(canvas, (struct span){0, 0, canvas->columns / 2}, STYLE_BOLD, prompt->label) +
        1;
    const char *tail = prompt->text;
    while (*tail && column + canvas_measure(canvas, tail) >= canvas->columns)
        text_next(&tail);
    column += canvas_text(canvas, (struct span){0, column, 0},
                          prompt->is_suggestion ? STYLE_SELECTED : STYLE_PLAIN, tail);
    canvas_fill(canvas, (struct span){0, column, 1}, STYLE_SELECTED);
}
