/* Answers the questions of inlines.c, from standard input to standard output. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/annotate/inlines.h"
#include "collectors/annotate/steps.h"
#include "collectors/helpers.h"

static void put_field(enum inlines_field field, const char *value)
{
    if (value)
        printf("%c%s%c", field, value, '\0');
}

static void put_address(const struct instruction *instruction)
{
    printf("%c%" PRIu64 "%c", INLINES_ADDRESS, instruction->offset, '\0');
    for (const struct source_place *place = instruction->places;
         place < instruction->places + instruction->depth; place++) {
        if (place->line) {
            put_field(INLINES_FILE, place->file);
            printf("%c%" PRIu32 "%c", INLINES_LINE, place->line, '\0');
        }
        put_field(INLINES_HOME, place->home ? place->home : place->line ? place->file : NULL);
        put_field(INLINES_FUNCTION, place->function ? place->function : "[unnamed]");
    }
}

/* atos takes a second to say that it has nothing, so it is asked only where it will have. */
static bool find_places(struct listing *listing, const struct build *build,
                        const struct lookup_query *query)
{
    struct error ignored;
    if (!build->debug_path)
        return false;
    if (!build->is_mach_o)
        return dwarf_find_places(listing, build->debug_path);
    bool has_dsym = !build->code_path || strcmp(build->code_path, build->debug_path) != 0;
    if (has_dsym || build->has_debug_map)
        find_lines(listing, build, query, &ignored);
    return has_dsym || build->has_debug_map;
}

static void answer(char **fields, const struct xnu *xnu)
{
    struct lookup_query query = lookup_query_read(fields);
    struct listing listing = {0};
    for (size_t i = 0; i < query.hit_count; i++)
        *listing_add_instruction(&listing) =
            (struct instruction){.offset = query.hits[i].offset, .size = 1};
    listing_sort(&listing);
    query.hit_count = 0; /* no code is wanted */
    query.request.xnu = xnu;
    query.request.keep_mangled = true; /* the symbolizer demangles */

    struct build build = {0};
    struct error ignored;
    build_find(&build, &query, &ignored);
    if (!find_places(&listing, &build, &query))
        put_field(INLINES_NO_DEBUG_INFO, "");
    for (size_t i = 0; i < listing.instruction_count; i++)
        if (listing.instructions[i].depth)
            put_address(&listing.instructions[i]);
    putchar('\0');
    fflush(stdout);
    build_release(&build);
    listing_release(&listing);
    lookup_query_release(&query);
}

int inlines_helper_main(char **arguments, const struct xnu *xnu)
{
    (void)arguments;
    if (helper_begin() < 0)
        return EXIT_FAILURE;
    char **fields = NULL;
    size_t count = 0, capacity = 0;
    for (;;) {
        fields = xreserve(fields, &capacity, count + 1, sizeof *fields);
        fields[count] = NULL;
        bool has_ended = getdelim(&fields[count], &(size_t){0}, '\0', stdin) < 0;
        if (!has_ended && *fields[count++])
            continue;
        if (!has_ended)
            answer(fields, xnu);
        for (count += has_ended; count > 0;)
            free(fields[--count]);
        if (has_ended)
            break;
    }
    free(fields);
    return EXIT_SUCCESS;
}
