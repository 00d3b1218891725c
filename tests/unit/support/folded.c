#include "tests/unit/support/folded.h"

#include <stdlib.h>
#include <string.h>

static void add_entry(struct batch *batch, char *entry)
{
    char *thread = strchr(entry, '@');
    char *kind = "";
    uint64_t tid = thread ? strtoull(thread + 1, &kind, 10) : 100;
    entry += strspn(entry, " ");
    char *stack = strsep(&entry, " ");
    uint32_t count = (uint32_t)strtoul(entry, NULL, 10);
    struct tick *tick = &add_sample(batch, 0, tid, stack)->sample.tick;
    tick->count = count;
    tick->weight = count * NS_PER_MS;
    tick->core_kind = *kind;
}

struct run *run_from_folded(const char *folded)
{
    struct batch *batch = batch_new();
    batch_add_fact(batch, FACT_UNIT, NULL, UNIT_NS);
    batch_add(batch, EVENT_COVERED, 0, NS_PER_S);
    char *rest = arena_text(&batch->arena, folded, strlen(folded));
    while (rest && *rest)
        add_entry(batch, strsep(&rest, ","));
    struct run *run = run_new(64 << 20);
    run_add(run, batch);
    batch_free(batch);
    return run;
}

struct profile *profile_from_folded(const char *folded)
{
    struct run *run = run_from_folded(folded);
    struct profile *profile = run_totals(run);
    run_free(run);
    return profile;
}

uint32_t symbol_named(const struct profile *profile, const char *name)
{
    for (uint32_t id = 0; id < profile->catalog->symbols.count; id++)
        if (strcmp(catalog_symbol(profile->catalog, id)->name, name) == 0)
            return id;
    fail_msg("no symbol is named %s", name);
    return 0;
}
