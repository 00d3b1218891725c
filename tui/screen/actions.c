#include "tui/screen/actions.h"

#include <curses.h>
#include <string.h>

#include "core/base/alloc.h"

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
