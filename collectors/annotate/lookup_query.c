#include "collectors/annotate/lookup_query.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* Each argument is one of these letters and then its value. */
enum field {
    FIELD_NAME = 'n',
    FIELD_PATH = 'p',
    FIELD_ID = 'i',
    FIELD_ARCH = 'a',
    FIELD_KERNEL = 'k',
    FIELD_DSYM = 'd',
    FIELD_SOURCE_MAP = 'm',
    FIELD_KEEP_MANGLED = 'g',
    FIELD_SPOT = 's', /* OFFSET LINE */
    FIELD_FILE = 'f', /* of the spots after it; "" for none */
};

static void write_field(struct buffer *arguments, enum field field, const char *value)
{
    if (value)
        buffer_printf(arguments, "%c%.*s%c", field, PATH_MAX, value, '\0');
}

void query_write(struct buffer *arguments, const struct request *request, const struct spots *spots)
{
    write_field(arguments, FIELD_NAME, spots->image.name);
    write_field(arguments, FIELD_PATH, spots->image.path);
    write_field(arguments, FIELD_ID, spots->image.id);
    write_field(arguments, FIELD_ARCH, spots->image.arch);
    write_field(arguments, FIELD_KERNEL, spots->symbol.owner == CODE_KERNEL ? "" : NULL);
    write_field(arguments, FIELD_KEEP_MANGLED, request->keep_mangled ? "" : NULL);
    for (size_t i = 0; i < request->dsyms.count; i++)
        write_field(arguments, FIELD_DSYM, request->dsyms.items[i]);
    for (size_t i = 0; i < request->source_maps.count; i++)
        write_field(arguments, FIELD_SOURCE_MAP, request->source_maps.items[i]);

    const char *file = NULL;
    for (size_t i = 0; i < spots->count && i < QUERY_SPOT_LIMIT; i++) {
        const struct spot *spot = &spots->items[i];
        if (spot->file != file)
            write_field(arguments, FIELD_FILE, spot->file ? spot->file : "");
        file = spot->file;
        buffer_printf(arguments, "%c%" PRIu64 " %" PRIu32 "%c", FIELD_SPOT, spot->offset,
                      spot->line, '\0');
    }
}

static struct spot read_spot(const char *value, const char *file)
{
    char *rest;
    uint64_t offset = strtoull(value, &rest, 10);
    return (struct spot){offset, *file ? file : NULL, (uint32_t)strtoul(rest, NULL, 10)};
}

struct query query_read(char **arguments)
{
    size_t count = 0;
    while (arguments[count] && *arguments[count])
        count++;
    struct query query = {.spots = xcalloc(count + 1, sizeof *query.spots)};
    struct string_list *dsyms = &query.request.dsyms, *maps = &query.request.source_maps;
    dsyms->items = xcalloc(count + 1, sizeof *dsyms->items);
    maps->items = xcalloc(count + 1, sizeof *maps->items);

    const char *file = "";
    for (size_t i = 0; i < count; i++) {
        const char *value = arguments[i] + 1;
        switch ((enum field)arguments[i][0]) {
        case FIELD_NAME:
            query.image.name = value;
            break;
        case FIELD_PATH:
            query.image.path = value;
            break;
        case FIELD_ID:
            query.image.id = value;
            break;
        case FIELD_ARCH:
            query.image.arch = value;
            break;
        case FIELD_KERNEL:
            query.image.owner = CODE_KERNEL;
            break;
        case FIELD_DSYM:
            dsyms->items[dsyms->count++] = value;
            break;
        case FIELD_SOURCE_MAP:
            maps->items[maps->count++] = value;
            break;
        case FIELD_KEEP_MANGLED:
            query.request.keep_mangled = true;
            break;
        case FIELD_SPOT:
            query.spots[query.spot_count++] = read_spot(value, file);
            break;
        case FIELD_FILE:
            file = value;
            break;
        }
    }
    return query;
}

void query_release(struct query *query)
{
    free(query->spots);
    free(query->request.dsyms.items);
    free(query->request.source_maps.items);
}
