#include "collectors/kperf/overflow.h"

#include "collectors/kperf/stack.h"
#include "core/events/event.h"

enum {
    FLAGS_SHIFT = 48,
    INTERRUPTED_KERNEL = 0x1,
    COUNTS_KERNEL = 0x2,
    COUNTS_USER = 0x4,
    PC_IS_CAPTURED = 0x8,
};

/* The record has the CPU's running total, so a weight is right even when the period changes. */
void overflow_take(struct overflow *overflow, const struct kdebug_record *record)
{
    uint64_t flags = record->args[0] >> FLAGS_SHIFT;
    uint64_t counted = record->args[1] - overflow->total;
    uint64_t pc = record->args[2];
    /* XNU keeps 48 bits of a captured pc, and clears it if the interrupt came in the kernel. */
    bool has_pc =
        flags & PC_IS_CAPTURED && !(flags & INTERRUPTED_KERNEL) && pc <= USER_ADDRESS_MASK;
    *overflow = (struct overflow){
        .total = record->args[1],
        .counted = overflow->total && counted <= SAMPLE_WEIGHT_LIMIT ? counted : 0,
        .user_pc = has_pc ? pc : 0,
        .counts_kernel = flags & COUNTS_KERNEL,
        .is_user_only = (flags & (COUNTS_USER | COUNTS_KERNEL)) == COUNTS_USER,
    };
}

void fixed_rate_take(struct fixed_rate *rate, uint64_t tid, uint64_t total, int64_t time_ns,
                     int64_t period_ns)
{
    uint64_t counted = total - rate->total;
    bool is_next = tid == rate->tid && time_ns - rate->time_ns < period_ns + period_ns / 2;
    if (is_next && counted && counted <= SAMPLE_WEIGHT_LIMIT)
        rate->per_period = counted;
    rate->tid = tid;
    rate->total = total;
    rate->time_ns = time_ns;
}
