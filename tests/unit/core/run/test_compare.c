#include <string.h>

#include "core/profile/trend.h"
#include "core/run/compare.h"
#include "tests/unit/support/folded.h"

struct pair {
    struct run *runs[2]; /* now, before */
    struct profile *profiles[2];
    struct comparison comparison;
};

static void say(struct run *run, enum fact_key key, const char *text, int64_t number)
{
    struct batch *batch = batch_new();
    batch_add_fact(batch, key, text, number);
    run_add(run, batch);
    batch_free(batch);
}

static struct pair pair_of(const char *now, const char *before, enum scope scope)
{
    struct pair pair = {.runs = {run_from_folded(now), run_from_folded(before)}};
    for (int i = 0; i < 2; i++) {
        say(pair.runs[i], FACT_SCOPE, NULL, scope);
        pair.profiles[i] = run_totals(pair.runs[i]);
    }
    return pair;
}

static void release(struct pair *pair)
{
    comparison_release(&pair->comparison);
    for (int i = 0; i < 2; i++) {
        profile_free(pair->profiles[i]);
        run_free(pair->runs[i]);
    }
}

/* Each change in milliseconds, after a tilde if it is noise. */
static void assert_changes(struct pair *pair, bool is_whole_run, const char *wanted)
{
    comparison_release(&pair->comparison);
    pair->comparison = comparison_build(
        (struct compare_side){pair->profiles[0], pair->runs[0], is_whole_run},
        (struct compare_side){pair->profiles[1], pair->runs[1], true}, GROUP_SYMBOL);
    struct buffer text = {0};
    for (size_t i = 0; i < pair->comparison.count; i++) {
        const struct change *change = &pair->comparison.changes[i];
        buffer_printf(&text, "%s%s %s%+.0f%s", i ? ", " : "", change->row.name,
                      change->is_noise ? "~" : "", change->amount / NS_PER_MS,
                      change->has_vanished ? " gone" : "");
    }
    assert_string_equal(buffer_text(&text), wanted);
    buffer_release(&text);
}

static void a_faster_function_leaves_the_others_alone(void **state)
{
    (void)state;
    struct pair pair = pair_of("m;slow 100, m;same 305, m;new 40", "m;slow 600, m;same 300, old 50",
                               SCOPE_LAUNCHED);
    pair.profiles[0]->covered_ns = NS_PER_S / 2;
    assert_changes(&pair, true, "slow -500, old -50 gone, new +40, same ~+5, m ~+0");
    assert_int_equal(pair.comparison.basis, PER_RUN);
    release(&pair);
}

static void repeated_runs_count_once(void **state)
{
    (void)state;
    struct pair pair = pair_of("f 900", "f 200", SCOPE_LAUNCHED);
    say(pair.runs[0], FACT_RUNS, NULL, 3);
    assert_changes(&pair, true, "f +100");
    release(&pair);
}

static void attached_runs_and_ranges_compare_per_covered_second(void **state)
{
    (void)state;
    for (int launched = 0; launched < 2; launched++) {
        struct pair pair =
            pair_of("f 2000, g 400", "f 200, g 100", launched ? SCOPE_LAUNCHED : SCOPE_ATTACHED);
        pair.profiles[0]->covered_ns = 4 * NS_PER_S;
        assert_changes(&pair, !launched, "f +300, g ~+0");
        assert_int_equal(pair.comparison.basis, PER_SECOND);
        release(&pair);
    }
}

static void a_short_baseline_proves_little(void **state)
{
    (void)state;
    struct pair pair = pair_of("f 100, g 100", "g 1", SCOPE_ATTACHED);
    pair.profiles[1]->covered_ns = NS_PER_S / 100;
    assert_changes(&pair, true, "f ~+100, g ~+0");
    release(&pair);
}

static void symbols_match_across_builds(void **state)
{
    (void)state;
    const char *now = "b-0123456789abcdef!f::h00112233445566aa 90, new!g 50, 0xffffff8000001000 30";
    const char *old = "b-fedcba9876543210!f::h99887766554433bb 10, old!g 49, 0xffffff8000002000 20";
    struct pair pair = pair_of(now, old, SCOPE_LAUNCHED);
    assert_changes(&pair, true,
                   "f::h00112233445566aa +80, 0xffffff8000001000 +30, "
                   "0xffffff8000002000 -20 gone, g ~+1");
    release(&pair);

    pair = pair_of("cc!main 90, b-0123456789abcdef!f 70", "ld!main 80, b-fedcba9876543210!f 69",
                   SCOPE_MACHINE);
    assert_changes(&pair, true, "main +90, main -80 gone, f ~+1");
    release(&pair);
}

static void refuses_other_units_and_warns_of_other_sources(void **state)
{
    (void)state;
    struct pair pair = pair_of("f 1", "f 1", SCOPE_ATTACHED);
    struct run *now = pair.runs[0], *before = pair.runs[1];
    struct error error;
    say(now, FACT_SOURCE, "kperf", 0);
    say(before, FACT_SOURCE, "kperf", 0);
    assert_int_equal(compare_check(now, before, &error), 0);
    say(before, FACT_SOURCE, "xctrace", 0);
    assert_int_equal(compare_check(now, before, &error), 1);
    assert_contains(error.text, "from xctrace and this run from kperf");
    say(before, FACT_UNIT, NULL, UNIT_EVENTS);
    say(before, FACT_EVENT, "l1d-misses", 0);
    assert_int_equal(compare_check(now, before, &error), -1);
    assert_contains(error.text, "measures l1d-misses and this run measures time");
    say(now, FACT_UNIT, NULL, UNIT_EVENTS);
    say(now, FACT_EVENT, "branch-misses", 0);
    assert_int_equal(compare_check(now, before, &error), -1);
    release(&pair);
}

static void only_a_real_move_is_a_trend(void **state)
{
    (void)state;
    struct profile *before = profile_from_folded("up 200, down 500, flat 300");
    struct profile *now = profile_from_folded("flat 305, down 395, up 300");
    struct trend trend = trend_build(before, GROUP_SYMBOL);
    struct table table = table_build(now, GROUP_SYMBOL);
    table_sort(&table, ORDER_NAME);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(trend_of(&trend, now, &table.rows[i]), i - 1);
        assert_int_equal(trend_of(&(struct trend){0}, now, &table.rows[i]), 0);
    }
    table_release(&table);
    trend_release(&trend);
    profile_free(now);
    profile_free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faster_function_leaves_the_others_alone),
        cmocka_unit_test(repeated_runs_count_once),
        cmocka_unit_test(attached_runs_and_ranges_compare_per_covered_second),
        cmocka_unit_test(a_short_baseline_proves_little),
        cmocka_unit_test(symbols_match_across_builds),
        cmocka_unit_test(refuses_other_units_and_warns_of_other_sources),
        cmocka_unit_test(only_a_real_move_is_a_trend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
