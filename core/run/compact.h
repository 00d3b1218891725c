/* Compaction: how history gives up detail to stay within its budget. */
#pragma once

#include "core/run/store.h"

#define NAME_OTHER "[other]"

/*
 * Replaces the totals by new ones of about `target_bytes`, with the same total weight. The newest
 * single samples keep all their detail, and older ones may have to leave the log. What only those
 * used is folded, the lightest the furthest, in the steps of enum detail_loss.
 */
void compact(struct history *history, size_t target_bytes);
