#include "tui/screen/actions.h"

#include <curses.h>
#include <string.h>

#include "core/base/alloc.h"

#define CONTROL(letter) ((letter)&0x1f)

const struct binding bindings[] = {
    {.help = "Views"},
    {ACTION_VIEW, {'1'}, .help = "the table of hot symbols", .view = &top_view},
    {ACTION_VIEW, {'2'}, .help = "the call tree", .view = &tree_view},
    {ACTION_VIEW, {'3'}, .help = "the flame graph", .view = &flame_view},
    {ACTION_VIEW, {'4'}, .help = "processes and threads", .view = &threads_view},
    {ACTION_VIEW, {'5'}, .help = "dropped frames, and why each dropped", .view = &frames_view},
    {ACTION_VIEW, {'6'}, .help = "the launched command's output", .view = &output_view},
    {ACTION_OPEN,
     {'\r'},
     .help = "open the selection: its callers and callees",
     .view = &symbol_view},
    {ACTION_ANNOTATE,
     {'a'},
     .help = "the selected symbol's source and assembly",
     .view = &annotate_view},
    {ACTION_BACK,
     {'\033', KEY_BACKSPACE},
     .help = "back: leave a view, clear the filter, zoom out"},

    {.help = "Moving"},
    {ACTION_UP, {KEY_UP, 'k'}, .help = "up"},
    {ACTION_DOWN, {KEY_DOWN, 'j'}, .help = "down"},
    {ACTION_LEFT, {KEY_LEFT, 'h'}, .help = "earlier; in Tree, Flame and Threads, fold or go left"},
    {ACTION_RIGHT,
     {KEY_RIGHT, 'l'},
     .help = "later; in Tree, Flame and Threads, unfold or go right"},
    {ACTION_PAGE_UP, {KEY_PPAGE, CONTROL('b')}, .help = "a page up"},
    {ACTION_PAGE_DOWN, {KEY_NPAGE, CONTROL('f')}, .help = "a page down"},
    {ACTION_FIRST, {KEY_HOME, 'g'}, .help = "to the first row"},
    {ACTION_LAST, {KEY_END, 'G'}, .help = "to the last row"},

    {.help = "What counts"},
    {ACTION_SEARCH, {'/'}, .help = "filter by symbol or image"},
    {ACTION_ZOOM_IMAGE, {'d'}, .help = "zoom into the selected image, or out"},
    {ACTION_ZOOM_THREAD, {'t'}, .help = "zoom into the selected thread, or out"},
    {ACTION_ZOOM_PROCESS, {'p'}, .help = "zoom into the selected process, or out"},
    {ACTION_HIDE_KERNEL, {'K'}, .help = "charge kernel frames to their callers"},
    {ACTION_HIDE_USER, {'U'}, .help = "show only kernel frames"},
    {ACTION_HIDE_SYSTEM, {'y'}, .help = "only your code: charge system libraries to their callers"},
    {ACTION_BASELINE, {'b'}, .help = "make this range the baseline, or stop comparing"},

    {.help = "How it is shown"},
    {ACTION_SORT, {'s'}, .help = "sort by self, total or name"},
    {ACTION_GROUP, {'o'}, .help = "group by symbol, image, thread or process"},
    {ACTION_UNITS, {'%'}, .help = "shares or time"},
    {ACTION_COUNTERS, {'I'}, .help = "IPC and the share on efficiency cores"},
    {ACTION_TOGGLE, {' ', '\t'}, .help = "fold or unfold; source or assembly"},
    {ACTION_HEAVIEST, {'e'}, .help = "open the heaviest path; go to the hottest line"},
    {ACTION_INVERT, {'i'}, .help = "invert the tree"},
    {ACTION_FOCUS, {'F'}, .help = "focus on the selected subtree"},
    {ACTION_RECURSION, {'c'}, .help = "collapse recursion"},
    {ACTION_RENDER_THREAD, {'r'}, .help = "in Threads: this thread draws the frames"},

    {.help = "Time"},
    {ACTION_FREEZE, {'f'}, .help = "freeze the screen while sampling goes on"},
    {ACTION_EARLIER, {'['}, .help = "move the range earlier"},
    {ACTION_LATER, {']'}, .help = "move the range later"},
    {ACTION_WIDEN, {'+', '='}, .help = "widen the range"},
    {ACTION_NARROW, {'-'}, .help = "narrow the range"},
    {ACTION_LIVE, {'L', '0'}, .help = "back to live, or to the whole run"},
    {ACTION_NEXT_MARKER, {'n'}, .help = "the next dropped frame or other marker"},
    {ACTION_PREVIOUS_MARKER, {'N'}, .help = "the one before"},
    {ACTION_RESET, {'z'}, .help = "reset: count from now"},

    {.help = "Other"},
    {ACTION_SAVE, {'w'}, .help = "save what history holds as a recording"},
    {ACTION_EXPORT, {'x'}, .help = "export this range, as it is filtered"},
    {ACTION_REPAINT, {CONTROL('l')}, .help = "repaint the screen"},
    {ACTION_HELP,
     {'?', KEY_F(1)},
     .help = "these keys, and the messages so far",
     .view = &help_view},
    {ACTION_QUIT, {'q'}, .help = "quit"},
    {0},
};

const struct binding *binding_of_key(int key)
{
    for (const struct binding *binding = bindings; key && binding->help; binding++)
        for (size_t i = 0; i < KEYS_PER_ACTION; i++)
            if (binding->keys[i] == key)
                return binding;
    return NULL;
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
