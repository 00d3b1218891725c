#include "collectors/helpers.h"

#include <stdlib.h>

#include "collectors/annotate/steps.h"
#include "collectors/os/user.h"

/* A sampled address can have a line even where it has no instruction. */
static void add_bare_addresses(struct listing *listing, const struct lookup_query *query)
{
    for (size_t i = 0; i < query->hit_count; i++) {
        uint64_t offset = query->hits[i].offset;
        if (offset == OFFSET_UNKNOWN || listing_instruction_at(listing, offset))
            continue;
        *listing_add_instruction(listing) = (struct instruction){.offset = offset, .size = 1};
        listing_sort(listing);
    }
}

static void fill(struct listing *listing, const struct lookup_query *query)
{
    struct build build = {0};
    struct error error;
    if (build_find(&build, query, &error) < 0 || disassemble(listing, &build, query, &error) < 0)
        listing->problems[LISTING_ASSEMBLY] = listing_text(listing, error.text);
    listing->base = build.base;

    if (build.debug_path)
        add_bare_addresses(listing, query);
    if (!build.debug_path || find_lines(listing, &build, query, &error) < 0)
        listing->problems[LISTING_LINES] = listing_text(listing, error.text);
    read_sources(listing, &build, query);
    build_release(&build);
}

int helper_begin(void)
{
    struct error error;
    if (user_become_invoking(&error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return -1;
    }
    /* Newer tools would fetch debug information from the network. */
    unsetenv("DEBUGINFOD_URLS");
    return 0;
}

int annotate_helper_main(char **arguments, const struct xnu *xnu)
{
    if (helper_begin() < 0)
        return EXIT_FAILURE;
    struct lookup_query query = lookup_query_read(arguments);
    query.request.xnu = xnu;
    struct listing listing = {0};
    fill(&listing, &query);
    int result = answer_write(&listing, stdout);
    listing_release(&listing);
    lookup_query_release(&query);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
