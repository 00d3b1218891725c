/* The totals of a whole run, and the catalog that names them. Part of history. */
#pragma once

#include "core/base/map.h"
#include "core/profile/profile.h"

/* Where samples were taken. A single sample needs only the number of its site. */
struct site {
    uint32_t stack;
    uint32_t thread;
    uint64_t core_kind;
    struct tally tally;
};

struct ledger {
    struct catalog *catalog;
    struct interner sites;
    struct map forgotten; /* symbol to weight, as in struct forgotten_total */
    enum detail_loss detail_loss;
};

struct ledger ledger_make(void);
void ledger_release(struct ledger *ledger);
size_t ledger_bytes(const struct ledger *ledger);

/* Adds to a site's totals, and returns its number. */
uint32_t ledger_add(struct ledger *ledger, const struct site *site);

static inline const struct site *ledger_site(const struct ledger *ledger, uint32_t number)
{
    return (const struct site *)ledger->sites.records + number;
}
