#include "tui/screen/actions.h"

#include <curses.h>
#include <string.h>

#include "core/base/alloc.h"

#define CONTROL(letter) ((letter)&0x1f)

const struct binding bindings[] = {
    {.help = "Views"},
    {ACTION_VIEW_TOP, {'1'}, "the table of hot symbols"},
    {ACTION_VIEW_TREE, {'2'}, "the call tree"},
    {ACTION_VIEW_FLAME, {'3'}, "the flame graph"},
    {ACTION_VIEW_THREADS, {'4'}, "processes and threads"},
    {ACTION_VIEW_FRAMES, {'5'}, "dropped frames, and why each dropped"},
    {ACTION_VIEW_OUTPUT, {'6'}, "the launched command's output"},
    {ACTION_OPEN, {'\r'}, "open the selection: its callers and callees"},
    {ACTION_ANNOTATE, {'a'}, "the selected symbol's source and assembly"},
    {ACTION_BACK, {'\033', KEY_BACKSPACE}, "back: leave a view, clear the filter, zoom out"},

    {.help = "Moving"},
    {ACTION_UP, {KEY_UP, 'k'}, "up"},
    {ACTION_DOWN, {KEY_DOWN, 'j'}, "down"},
    {ACTION_LEFT, {KEY_LEFT, 'h'}, "earlier; in Tree, Flame and Threads, fold or go left"},
    {ACTION_RIGHT, {KEY_RIGHT, 'l'}, "later; in Tree, Flame and Threads, unfold or go right"},
    {ACTION_PAGE_UP, {KEY_PPAGE, CONTROL('b')}, "a page up"},
    {ACTION_PAGE_DOWN, {KEY_NPAGE, CONTROL('f')}, "a page down"},
    {ACTION_FIRST, {KEY_HOME, 'g'}, "to the first row"},
    {ACTION_LAST, {KEY_END, 'G'}, "to the last row"},

    {.help = "What counts"},
    {ACTION_SEARCH, {'/'}, "filter by symbol or image"},
    {ACTION_ZOOM_IMAGE, {'d'}, "zoom into the selected image, or out"},
    {ACTION_ZOOM_THREAD, {'t'}, "zoom into the selected thread, or out"},
    {ACTION_ZOOM_PROCESS, {'p'}, "zoom into the selected process, or out"},
    {ACTION_HIDE_KERNEL, {'K'}, "charge kernel frames to their callers"},
    {ACTION_HIDE_USER, {'U'}, "show only kernel frames"},
    {ACTION_HIDE_SYSTEM, {'y'}, "only your code: charge system libraries to their callers"},
    {ACTION_BASELINE, {'b'}, "make this range the baseline, or stop comparing"},

    {.help = "How it is shown"},
    {ACTION_SORT, {'s'}, "sort by self, total or name"},
    {ACTION_GROUP, {'o'}, "group by symbol, image, thread or process"},
    {ACTION_UNITS, {'%'}, "shares or time"},
    {ACTION_COUNTERS, {'I'}, "IPC and the share on efficiency cores"},
    {ACTION_TOGGLE, {' ', '\t'}, "fold or unfold; source or assembly"},
    {ACTION_HEAVIEST, {'e'}, "open the heaviest path; go to the hottest line"},
    {ACTION_INVERT, {'i'}, "invert the tree"},
    {ACTION_FOCUS, {'F'}, "focus on the selected subtree"},
    {ACTION_RECURSION, {'c'}, "collapse recursion"},
    {ACTION_RENDER_THREAD, {'r'}, "in Threads: this thread draws the frames"},

    {.help = "Time"},
    {ACTION_FREEZE, {'f'}, "freeze the screen while sampling goes on"},
    {ACTION_EARLIER, {'['}, "move the range earlier"},
    {ACTION_LATER, {']'}, "move the range later"},
    {ACTION_WIDEN, {'+', '='}, "widen the range"},
    {ACTION_NARROW, {'-'}, "narrow the range"},
    {ACTION_LIVE, {'L', '0'}, "back to live, or to the whole run"},
    {ACTION_NEXT_MARKER, {'n'}, "the next dropped frame or other marker"},
    {ACTION_PREVIOUS_MARKER, {'N'}, "the one before"},
    {ACTION_RESET, {'z'}, "reset: count from now"},

    {.help = "Other"},
    {ACTION_SAVE, {'w'}, "save what history holds as a recording"},
    {ACTION_EXPORT, {'x'}, "export this range, as it is filtered"},
    {ACTION_REPAINT, {CONTROL('l')}, "repaint the screen"},
    {ACTION_HELP, {'?', KEY_F(1)}, "these keys, and the messages so far"},
    {ACTION_QUIT, {'q'}, "quit"},
    {0},
};

enum action action_of_key(int key)
{
    for (const struct binding *binding = bindings; key && binding->help; binding++)
        for (size_t i = 0; i < KEYS_PER_ACTION; i++)
            if (binding->keys[i] == key)
                return binding->action;
    return ACTION_NONE;
}

static void add_key_name(struct key_names *names, int key)
{
    static const struct {
        int key;
        const char *name;
    } named[] = {
        {KEY_UP, "Up"},      {KEY_DOWN, "Down"},  {KEY_LEFT, "Left"}, {KEY_RIGHT, "Right"},
        {KEY_PPAGE, "PgUp"}, {KEY_NPAGE, "PgDn"}, {KEY_HOME, "Home"}, {KEY_END, "End"},
        {KEY_F(1), "F1"},    {'\r', "Enter"},     {'\033', "Esc"},    {KEY_BACKSPACE, "Backspace"},
        {' ', "Space"},      {'\t', "Tab"},
    };
    const char plain[] = {(char)key, '\0'};
    const char control[] = {'^', (char)(key + '@'), '\0'};
    const char *name = key < ' ' ? control : plain;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i].key == key)
            name = named[i].name;
    size_t used = strlen(names->text);
    snprintf(names->text + used, sizeof names->text - used, "%s%s", used ? " " : "", name);
}

struct key_names binding_key_names(const struct binding *binding)
{
    struct key_names names = {""};
    for (size_t i = 0; i < KEYS_PER_ACTION && binding->keys[i]; i++)
        add_key_name(&names, binding->keys[i]);
    return names;
}

void bindings_print(FILE *out)
{
    for (const struct binding *binding = bindings; binding->help; binding++) {
        if (binding->action == ACTION_NONE)
            fprintf(out, "%s%s:\n", binding == bindings ? "" : "\n", binding->help);
        else
            fprintf(out, "  %-13s  %s\n", binding_key_names(binding).text, binding->help);
    }
}
