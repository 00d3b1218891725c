#include "core/run/time_selection.h"
#include "tests/unit/support/support.h"

#define assert_seconds(range, start, end)                         \
    do {                                                          \
        assert_near((double)(range).start_ns / 1e9, start, 1e-9); \
        assert_near((double)(range).end_ns / 1e9, end, 1e-9);     \
    } while (0)

/* Covered from second 100 to second 400. */
static int make_run(void **state)
{
    struct batch *batch = batch_new();
    batch_add(batch, EVENT_COVERED, 100 * NS_PER_S, 300 * NS_PER_S);
    *state = run_new(1 << 24);
    run_add(*state, batch);
    batch_free(batch);
    return 0;
}

static int free_run(void **state)
{
    run_free(*state);
    return 0;
}

static void moving_back_pins_and_moving_on_returns_to_live(void **state)
{
    struct lens lens = {LENS_RECENT, 10 * NS_PER_S};
    assert_seconds(lens_range(&lens, *state), 390, 400);
    lens_move(&lens, *state, -1);
    lens_move(&lens, *state, -1);
    assert_seconds(lens_range(&lens, *state), 380, 390);
    lens_move(&lens, *state, 1);
    assert_int_equal(lens.mode, LENS_PINNED);
    lens_move(&lens, *state, 1);
    assert_int_equal(lens.mode, LENS_RECENT);
}

static void the_range_stops_at_the_start_and_the_axis_follows_it(void **state)
{
    struct lens lens = {LENS_RECENT, 10 * NS_PER_S};
    assert_seconds(lens_timeline(&lens, *state), 340, 400);
    for (int i = 0; i < 100; i++)
        lens_move(&lens, *state, -1);
    assert_seconds(lens_range(&lens, *state), 100, 110);
    assert_seconds(lens_timeline(&lens, *state), 100, 160);
}

static void widening_ends_at_the_whole_run(void **state)
{
    struct lens lens = {LENS_RECENT, 10 * NS_PER_S};
    static const int64_t spans[] = {20, 50, 100, 200};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        lens_resize(&lens, *state, 1);
        assert_int_equal(lens.span_ns, spans[i] * NS_PER_S);
    }
    lens_resize(&lens, *state, 1);
    assert_true(lens_is_whole_run(&lens));
    lens_resize(&lens, *state, -1);
    assert_seconds(lens_range(&lens, *state), 200, 400);
}

static void a_finished_run_narrows_about_its_middle(void **state)
{
    struct lens lens = {LENS_WHOLE, .is_over = true};
    lens_resize(&lens, *state, -1);
    assert_seconds(lens_range(&lens, *state), 150, 350);
    lens_release(&lens);
    lens_move(&lens, *state, 1);
    assert_seconds(lens_range(&lens, *state), 100, 150);
}

static void after_a_reset_nothing_earlier_counts(void **state)
{
    struct lens lens = {LENS_WHOLE};
    lens_reset(&lens, *state);
    assert_false(lens_is_whole_run(&lens));
    assert_seconds(lens_range(&lens, *state), 400, 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moving_back_pins_and_moving_on_returns_to_live),
        cmocka_unit_test(the_range_stops_at_the_start_and_the_axis_follows_it),
        cmocka_unit_test(widening_ends_at_the_whole_run),
        cmocka_unit_test(a_finished_run_narrows_about_its_middle),
        cmocka_unit_test(after_a_reset_nothing_earlier_counts),
    };
    return cmocka_run_group_tests(tests, make_run, free_run);
}
