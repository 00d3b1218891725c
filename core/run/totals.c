#include "core/run/totals.h"

struct ledger ledger_make(void)
{
    return (struct ledger){catalog_new(),
                           interner_make(sizeof(struct site), offsetof(struct site, tally))};
}

void ledger_release(struct ledger *ledger)
{
    catalog_release(ledger->catalog);
    interner_release(&ledger->sites);
    map_release(&ledger->forgotten);
}

size_t ledger_bytes(const struct ledger *ledger)
{
    return catalog_bytes(ledger->catalog) + interner_bytes(&ledger->sites) +
           ledger->forgotten.capacity * sizeof(struct map_entry);
}

uint32_t ledger_add(struct ledger *ledger, const struct site *site)
{
    uint32_t number = interner_add(&ledger->sites, site, NULL);
    tally_add(&((struct site *)ledger->sites.records)[number].tally, &site->tally);
    return number;
}
