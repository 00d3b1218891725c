#include "core/export/exports.h"

#include <string.h>
#include <strings.h>

#include "core/base/text.h"

static const struct export_format formats[] = {
    {.name = "xctop", .endings = {".xctop"}, .is_binary = true},
    {.name = "folded", .endings = {".folded", ".collapsed"}, .write = export_folded},
    {.name = "pprof",
     .endings = {".pprof", ".pb.gz", ".pprof.gz"},
     .is_binary = true,
     .write = export_pprof},
    {.name = "speedscope",
     .endings = {".speedscope.json", ".speedscope", ".json"},
     .write = export_speedscope},
    /* The prefix is Valgrind's own habit, and what qcachegrind's file dialog shows. */
    {.name = "callgrind",
     .endings = {".callgrind"},
     .prefix = "callgrind.out",
     .write = export_callgrind},
    {.name = "svg", .endings = {".svg"}, .write = export_svg},
};

const char *export_format_name(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static bool is_named_for(const struct export_format *format, const char *path)
{
    size_t length = strlen(path);
    for (const char *const *ending = format->endings; *ending; ending++)
        if (length >= strlen(*ending) && strcasecmp(path + length - strlen(*ending), *ending) == 0)
            return true;
    return format->prefix && text_starts_with(text_base_name(path), format->prefix);
}

const struct export_format *export_format_find(const char *path, const char *name,
                                               struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (name ? strcmp(name, formats[i].name) == 0 : is_named_for(&formats[i], path))
            return &formats[i];

    if (name)
        error_set(error, "there is no format '%s'; --format takes", name);
    else
        error_set(error, "cannot tell a format from the name '%s'; give --format, or end it in",
                  path);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *joint = i + 1 == COUNT_OF(formats) ? " or" : i ? "," : "";
        error_set(error, "%s%s %s", error->text, joint,
                  name ? formats[i].name : formats[i].endings[0]);
    }
    return NULL;
}
