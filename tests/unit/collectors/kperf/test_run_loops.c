/* Hangs from the run loop's tracepoints: a real game's, and constructed ones. */
#include <string.h>

#include "tests/unit/support/kdebug_stream.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static void turn(uint64_t is_main, uint64_t waiting_ms, uint64_t busy_ms)
{
    put(0x21110009, 0, is_main, (uint64_t)-2, 0);
    put(0x2111000d, 0, 0x1d03, 0xffffffff, 0);
    stream.time += waiting_ms * MS;
    put(0x2111000e, 0, 0, 1, 0);
    stream.time += busy_ms * MS;
}

static void become_an_app(void)
{
    for (int i = 0; i < 20; i++)
        turn(1, 10, 0);
}

static struct run *run;

static struct marker_list hangs_of(const struct kdebug_thread *map, size_t count,
                                   const char *records, size_t size)
{
    struct kperf_decoder *decoder = kperf_decoder_new(&stream.options);
    struct batch *batch = batch_new();
    kperf_decoder_take_thread_map(decoder, map, count, batch);
    kperf_decoder_feed(decoder, records, size / 64, batch);
    kperf_decoder_finish(decoder, batch);
    run_free(run);
    run = run_new(1 << 24);
    run_add(run, batch);
    batch_free(batch);
    kperf_decoder_free(decoder);
    return markers_in(run->markers, RANGE_ALL);
}

static struct marker_list hangs(void)
{
    return hangs_of(threads, COUNT_OF(threads), stream.records.data, stream.records.size);
}

TEST(a_real_game_has_one_hang_of_33_ms_and_none_in_its_launch)
{
    struct buffer file = read_corpus("live-frames/runloop-game-macos15.6.kdebug");
    const struct kdebug_thread game = {49611363, 51611, "game"};
    stream.options.frame_ns = 0;
    stream.options.hang_ns = 33 * NS_PER_MS;
    struct marker_list found = hangs_of(&game, 1, file.data + 4096, file.size - 4096);
    assert_int_equal(found.count, 1);
    assert_near((double)found.events->duration_ns, 33.086e6, 1000);
    stream.options.hang_ns = 100 * NS_PER_MS;
    assert_int_equal(hangs_of(&game, 1, file.data + 4096, file.size - 4096).count, 0);
    assert_int_equal(run->facts[FACT_RUN_LOOP].number, 1);
    buffer_release(&file);
}

TEST(a_hang_that_is_reported_while_it_lasts_is_one_marker_with_its_commit)
{
    become_an_app();
    turn(1, 5000, 0);
    put(0x31ca0005, 0, 0, 0, 0);
    for (int i = 0; i < 6; i++) {
        put(0x25030000, 0, 0, MS, 1);
        stream.time += 500 * MS;
    }
    put(0x31ca0006, 0, 0, 0, 0);
    turn(1, 10, 0);
    struct marker_list found = hangs();
    assert_int_equal(found.count, 1);
    assert_int_equal(found.events->duration_ns, 3 * NS_PER_S);
    assert_string_equal(found.events->marker.label, "Severe Hang");
    assert_string_equal(found.events->marker.process_name, "app");
    assert_false(found.events->marker.is_open);
}

TEST(neither_a_tool_that_turns_once_nor_another_thread_hangs)
{
    turn(1, 10, 900);
    stream.tid = WORKER;
    for (int i = 0; i < 30; i++)
        turn(0, 10, 900);
    assert_int_equal(hangs().count, 0);
    assert_false(run->facts[FACT_RUN_LOOP].known);
}

TEST(no_hang_spans_a_loss_and_an_exit_ends_one)
{
    become_an_app();
    stream.time += 900 * MS;
    put(0x07020008, 0, 0, 0, 0);
    turn(1, 10, 300);
    put(0x07000010, APP, 1, 0, 0);
    thread_gone(MAIN);
    struct marker_list found = hangs();
    assert_int_equal(found.count, 1);
    assert_string_equal(found.events->marker.label, "Microhang");
    assert_false(found.events->marker.is_open);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, stream_begin, stream_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_real_game_has_one_hang_of_33_ms_and_none_in_its_launch),
        CASE(a_hang_that_is_reported_while_it_lasts_is_one_marker_with_its_commit),
        CASE(neither_a_tool_that_turns_once_nor_another_thread_hangs),
        CASE(no_hang_spans_a_loss_and_an_exit_ends_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
