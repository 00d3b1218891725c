#include "collectors/annotate/lookup_query.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* Each argument is one of these letters and then its value. */
enum query_field {
    FIELD_NAME = 'n',
    FIELD_PATH = 'p',
    FIELD_ID = 'i',
    FIELD_ARCH = 'a',
    FIELD_KERNEL = 'k',
    FIELD_RUST = 'r',
    FIELD_DSYM = 'd',
    FIELD_SOURCE_MAP = 'm',
    FIELD_KEEP_MANGLED = 'g',
    FIELD_HIT = 's',  /* OFFSET LINE */
    FIELD_FILE = 'f', /* of the hits after it; "" for none */
};

static void write_field(struct buffer *arguments, enum query_field field, const char *value)
{
    if (value)
        buffer_printf(arguments, "%c%.*s%c", field, PATH_MAX, value, '\0');
}

void lookup_query_write(struct buffer *arguments, const struct request *request,
                        const struct hits *hits)
{
    write_field(arguments, FIELD_NAME, hits->image.name);
    write_field(arguments, FIELD_PATH, hits->image.path);
    write_field(arguments, FIELD_ID, hits->image.id);
    write_field(arguments, FIELD_ARCH, hits->image.arch);
    write_field(arguments, FIELD_KERNEL, hits->symbol.owner == CODE_KERNEL ? "" : NULL);
    write_field(arguments, FIELD_RUST, hits->is_rust ? "" : NULL);
    write_field(arguments, FIELD_KEEP_MANGLED, request->keep_mangled ? "" : NULL);
    for (size_t i = 0; i < request->dsyms.count; i++)
        write_field(arguments, FIELD_DSYM, request->dsyms.items[i]);
    for (size_t i = 0; i < request->source_maps.count; i++)
        write_field(arguments, FIELD_SOURCE_MAP, request->source_maps.items[i]);

    const char *file = NULL;
    for (size_t i = 0; i < hits->count && i < QUERY_HIT_LIMIT; i++) {
        const struct hit *hit = &hits->items[i];
        if (hit->file != file)
            write_field(arguments, FIELD_FILE, hit->file ? hit->file : "");
        file = hit->file;
        buffer_printf(arguments, "%c%" PRIu64 " %" PRIu32 "%c", FIELD_HIT, hit->offset, hit->line,
                      '\0');
    }
}

void lookup_query_write_offset(struct buffer *arguments, uint64_t offset)
{
    buffer_printf(arguments, "%c%" PRIu64 "%c", FIELD_HIT, offset, '\0');
}

static struct hit read_hit(const char *value, const char *file)
{
    char *rest;
    uint64_t offset = strtoull(value, &rest, 10);
    return (struct hit){
        .offset = offset, .file = *file ? file : NULL, .line = (uint32_t)strtoul(rest, NULL, 10)};
}

struct lookup_query lookup_query_read(char **arguments)
{
    size_t count = 0;
    while (arguments[count] && *arguments[count])
        count++;
    struct lookup_query query = {.hits = xcalloc(count + 1, sizeof *query.hits)};
    struct string_list *dsyms = &query.request.dsyms, *maps = &query.request.source_maps;
    dsyms->items = xcalloc(count + 1, sizeof *dsyms->items);
    maps->items = xcalloc(count + 1, sizeof *maps->items);

    const char *file = "";
    for (size_t i = 0; i < count; i++) {
        const char *value = arguments[i] + 1;
        switch ((enum query_field)arguments[i][0]) {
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
        case FIELD_RUST:
            query.is_rust = true;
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
        case FIELD_HIT:
            query.hits[query.hit_count++] = read_hit(value, file);
            break;
        case FIELD_FILE:
            file = value;
            break;
        }
    }
    return query;
}

void lookup_query_release(struct lookup_query *query)
{
    free(query->hits);
    free(query->request.dsyms.items);
    free(query->request.source_maps.items);
}
