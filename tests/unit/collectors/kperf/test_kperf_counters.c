/* What the records of hardware counters decode to, and how their period is chosen. */
#include "tests/unit/support/support.h"

#include "collectors/kperf/pace.h"
#include "tests/unit/support/kdebug_stream.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_decodes(text) assert_string_equal(decode(false), text)

TEST(an_overflow_weighs_what_its_cpu_has_counted)
{
    static const uint64_t totals[] = {7000, 7100, 7900};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        put(0x25060001, 0, totals[i], 0, 0);
        tick(NO_WORDS);
    }
    assert_decodes("sample 50/500 cpu0 weight=1; sample 50/500 cpu0 weight=100; "
                   "sample 50/500 cpu0 weight=800; ");
}

static void overflow(uint64_t flags, uint64_t pc)
{
    put(0x25060001, flags << 48 | UINT64_C(5) << 32, 0, pc, 0);
}

TEST(a_captured_user_pc_is_the_leaf)
{
    overflow(0xe, 0x5000);
    sample(WORDS(0x1000, 0x2000, 0, 0));
    overflow(0x6, 0x5000);
    sample(WORDS(0x1000, 0x2000, 0, 0));
    overflow(0xe, 0xfe0007a01000); /* what is left of a kernel address */
    sample(WORDS(0x1000, 0x2000, 0, 0));
    overflow(0xe, 0x5000);
    tick(NO_WORDS);
    assert_decodes("sample 50/500 cpu0 5000 2000 weight=1; sample 50/500 cpu0 1000 2000 weight=1; "
                   "sample 50/500 cpu0 1000 2000 weight=1; sample 50/500 cpu0 5000 weight=1; ");
}

TEST(a_user_event_is_not_blamed_on_the_kernel)
{
    for (uint64_t counts_kernel = 0; counts_kernel <= 2; counts_kernel += 2) {
        overflow(0xd | counts_kernel, 0);
        tick(WORDS(0xf1, 0));
        user_half(WORDS(0x1000, 0, 0));
    }
    assert_decodes("sample 50/500 cpu0 1000 weight=1; sample 50/500 cpu0 kf1 1000 weight=1; ");
}

static void timer_tick(uint64_t cycles, const uint64_t *kernel, size_t count)
{
    stream.time += MS;
    put(0x25030000, 0, 0, MS, 1);
    put(0x25030009, 0, 0, 0, 0);
    counted_tick(0, cycles, kernel, count);
}

TEST(a_timer_tick_in_the_kernel_weighs_a_period_of_the_fixed_counter)
{
    stream.fixed = FIXED_CYCLES;
    timer_tick(5000, WORDS(0xf1, 0));
    timer_tick(5100, NO_WORDS);
    overflow(0xc, 0x5000); /* in a process that the kernel's filter turns away */
    timer_tick(5400, WORDS(0xf2, 0));
    stream.time += 50 * MS;
    timer_tick(9000, WORDS(0xf3, 0));
    assert_decodes("sample 50/500 cpu0 kf1 weight=7; sample 50/500 cpu0 kf2 0/400 weight=300; "
                   "sample 50/500 cpu0 kf3 0/3600 weight=300; ");
}

TEST(a_file_with_both_triggers_weighs_only_the_counter)
{
    put(0x25030000, 0, 0, MS, 1);
    overflow(0xc, 0x5000);
    tick(NO_WORDS);
    timer_tick(5000, WORDS(0xf1, 0));
    assert_decodes("sample 50/500 cpu0 5000 weight=1; ");
}

TEST(a_flood_from_other_processes_lengthens_the_period_while_it_lasts)
{
    struct pace pace = {.rate_hz = 1000, .shortest = 1001};
    assert_int_equal(pace_next_period(&pace, 1001, (struct overflow_load){10, 8000}, 1), 1001);
    assert_int_equal(pace_next_period(&pace, 1001, (struct overflow_load){10, 40000}, 1), 10011);
    assert_int_equal(pace_next_period(&pace, 10011, (struct overflow_load){1, 4000}, 1), 10011);
    assert_int_equal(pace_next_period(&pace, 10011, (struct overflow_load){1, 1}, 1), 1001);
    assert_int_equal(pace_next_period(&pace, 1001, (struct overflow_load){3000, 3000}, 1), 3003);
    assert_int_equal(pace_next_period(&pace, 3003, (struct overflow_load){0, 0}, 1), 3003);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, stream_begin, stream_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_overflow_weighs_what_its_cpu_has_counted),
        CASE(a_captured_user_pc_is_the_leaf),
        CASE(a_user_event_is_not_blamed_on_the_kernel),
        CASE(a_timer_tick_in_the_kernel_weighs_a_period_of_the_fixed_counter),
        CASE(a_file_with_both_triggers_weighs_only_the_counter),
        CASE(a_flood_from_other_processes_lengthens_the_period_while_it_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
