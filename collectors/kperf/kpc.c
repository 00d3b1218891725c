#include "collectors/kperf/kpc.h"

#include <errno.h>
#include <string.h>

#include "collectors/kperf/sysctl.h"

/* Writes the class, then a value for each of its counters. */
static int write_counters(const struct xnu *xnu, const char *name, const void *values, size_t size)
{
    uint64_t request[1 + COUNTER_LIMIT] = {CLASS_CONFIGURABLE};
    memcpy(request + 1, values, size);
    return sysctl_write(xnu, name, request, sizeof *request + size);
}

static int count_counters(const struct xnu *xnu, size_t *count)
{
    int32_t answer = 0;
    int failure = sysctl_ask(xnu, "kpc.counter_count", CLASS_CONFIGURABLE, &answer);
    *count = answer > 0 && answer <= COUNTER_LIMIT ? (size_t)answer : 0;
    return failure;
}

bool kpc_has_counters(const struct xnu *xnu)
{
    size_t count;
    int failure = count_counters(xnu, &count);
    return failure ? failure != ENOENT && failure != ENOTSUP : count > 0;
}

/* Borrows the counters that the power manager keeps, on a kernel that lets us. */
static int claim_all(const struct xnu *xnu, bool claimed)
{
    int failure = sysctl_write_int(xnu, "kpc.force_all_ctrs", claimed);
    return failure == ENOENT ? 0 : failure;
}

static int set_counting(const struct xnu *xnu, bool counting)
{
    int32_t classes = 0;
    int failure = sysctl_read(xnu, "kpc.counting", &classes, sizeof classes);
    classes = counting ? classes | CLASS_CONFIGURABLE : classes & ~CLASS_CONFIGURABLE;
    return failure ? failure : sysctl_write_int(xnu, "kpc.counting", classes);
}

int kpc_set_period(const struct xnu *xnu, const struct counter_plan *plan, uint64_t period)
{
    uint64_t periods[COUNTER_LIMIT] = {0};
    periods[plan->slot] = period;
    return write_counters(xnu, "kpc.period", periods, plan->word_count * sizeof *periods);
}

static int program(const struct xnu *xnu, const struct counter_plan *plan, uint64_t period,
                   uint32_t action)
{
    uint32_t actions[COUNTER_LIMIT] = {0};
    actions[plan->slot] = action;
    size_t count = plan->word_count;
    int failure = write_counters(xnu, "kpc.config", plan->words, count * sizeof *plan->words);
    keep_first_failure(&failure, kpc_set_period(xnu, plan, period));
    keep_first_failure(&failure,
                       write_counters(xnu, "kpc.actionid", actions, count * sizeof *actions));
    return failure;
}

static int explain(int failure, struct error *error)
{
    if (failure == EACCES || failure == EBUSY)
        return error_set(error, "another program is using the CPU's counters; quit it, or leave "
                                "out -e");
    if (failure == EPERM)
        return error_set(error, "macOS does not allow counting this event; choose another from "
                                "`xctop -e list`");
    return error_set(error, "cannot set up the CPU's counters: %s; leave out -e",
                     strerror(failure));
}

int kpc_start(const struct xnu *xnu, const struct counter_plan *plan, uint64_t period,
              uint32_t action, struct error *error)
{
    size_t count = 0;
    int failure = claim_all(xnu, true);
    if (!failure)
        failure = count_counters(xnu, &count);
    if (!failure && count != plan->word_count)
        return error_set(error,
                         "the kernel offers %zu counters where the CPU's database has %zu; "
                         "leave out -e",
                         count, plan->word_count);
    if (!failure)
        failure = program(xnu, plan, period, action);
    if (!failure)
        failure = set_counting(xnu, true);
    return failure ? explain(failure, error) : 0;
}

int kpc_stop(const struct xnu *xnu)
{
    /* The claim ends with its process, so the guard has to make its own. */
    int failure = claim_all(xnu, true);
    if (failure)
        return failure == EACCES || failure == EBUSY ? 0 : failure;
    struct counter_plan nothing = {0};
    failure = set_counting(xnu, false);
    keep_first_failure(&failure, count_counters(xnu, &nothing.word_count));
    keep_first_failure(&failure, program(xnu, &nothing, 0, 0));
    keep_first_failure(&failure, claim_all(xnu, false));
    return failure;
}
