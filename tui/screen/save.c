/* Saving a recording and exporting a profile from the screen. */
#include <stdlib.h>
#include <time.h>

#include "core/base/text.h"
#include "tui/screen/state.h"

void screen_ask_to_save(struct screen *screen, const struct binding *binding)
{
    enum action action = binding->action;
    char name[64];
    struct tm local;
    strftime(name, sizeof name,
             action == ACTION_SAVE ? "xctop-%Y%m%d-%H%M%S.xctop" : "xctop-%Y%m%d-%H%M%S.svg",
             localtime_r(&(time_t){time(NULL)}, &local));
    prompt_open(&screen->prompt, action,
                action == ACTION_SAVE ? "Save as:" : "Export (.svg .folded .pprof ...):", name);
}

/* No shell has seen what was typed, so "~/" is expanded here. */
static void save(struct screen *screen, const char *typed)
{
    const char *home = getenv("HOME");
    char *path =
        home && text_starts_with(typed, "~/") ? xasprintf("%s%s", home, typed + 1) : xstrdup(typed);
    struct error error;
    if (output_save(path, screen->context.run, screen->context.profile, &error) == 0)
        screen_say(screen, "Wrote %s.", path);
    else
        screen_say(screen, "%s", error.text);
    free(path);
}

void screen_type_into_save(struct screen *screen, int key)
{
    struct prompt *prompt = &screen->prompt;
    enum prompt_outcome outcome = prompt_take_key(prompt, key);
    if (outcome == PROMPT_ACCEPTED && prompt->text[0])
        save(screen, prompt->text);
    if (outcome != PROMPT_EDITING)
        prompt->purpose = ACTION_NONE;
}
