/* The decoder of the kernel's records, and the reader of files of them. */
#include "tests/unit/support/support.h"

#include <stdlib.h>
#include <string.h>

#include "collectors/kperf/file.h"
#include "collectors/readers.h"
#include "tests/unit/support/kdebug_stream.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_decodes(text) assert_string_equal(decode(false), text)

TEST(ticks_share_a_late_user_stack_from_another_cpu)
{
    tick(WORDS(0xf1, 0, 0xf2, 0));
    stream.cpu = 1;
    tick(WORDS(0xf3, 0));
    stream.cpu = 2;
    user_half(WORDS(0x1000, 0x2000, 0, 0x2000));
    user_half(WORDS(0x3000, 0, 0));
    assert_decodes("sample 50/500 cpu0 kf1 kf2 1000 2000; sample 50/500 cpu1 kf3 1000 2000; ");
}

TEST(brackets_of_two_cpus_interleave)
{
    sample(WORDS(0x1000, 0x1004, 0x1008, 0x100c, 0x1010, 0, 0));
    size_t half = stream.records.size;
    stream.cpu = 1;
    stream.tid = OTHER;
    sample(WORDS(0x2000, 0x2004, 0x2008, 0x200c, 0x2010, 0, 0));
    struct buffer mixed = {0};
    for (size_t at = 0; at < half; at += 64) {
        buffer_add(&mixed, stream.records.data + at, 64);
        buffer_add(&mixed, stream.records.data + half + at, 64);
    }
    buffer_release(&stream.records);
    stream.records = mixed;
    assert_decodes("sample 50/500 cpu0 1000 1004 1008 100c 1010; "
                   "sample 60/600 cpu1 2000 2004 2008 200c 2010; ");
}

TEST(idle_ticks_and_coprocessors_give_nothing)
{
    put(0x25000001, 0xd, 1, 0, 1);
    put(0x25000002, 0xd, 1, 0, 0);
    stream.cpu = 70000;
    sample(WORDS(0x1000, 0, 0));
    assert_decodes("");
}

TEST(the_kernel_is_pid_0_and_waits_for_no_user_stack)
{
    stream.tid = IDLE;
    tick(WORDS(0xf1, 0));
    stream.tid = MAIN;
    sample(WORDS(0x1000, 0, 0));
    assert_decodes("sample 0/9 cpu0 kf1; sample 50/500 cpu0 1000; ");
}

TEST(a_tick_waits_a_second_and_holds_completeness_back)
{
    tick(WORDS(0xf1, 0));
    struct kperf_decoder *decoder = kperf_decoder_new(&stream.options);
    struct batch *batch = batch_new();
    kperf_decoder_feed(decoder, stream.records.data, stream.records.size / 64, batch);
    kperf_decoder_advance(decoder, 1900 * NS_PER_MS, batch);
    assert_int_equal(kperf_decoder_complete_ns(decoder), 1000 * NS_PER_MS);
    kperf_decoder_advance(decoder, 2100 * NS_PER_MS, batch);
    assert_int_equal(kperf_decoder_complete_ns(decoder), 2100 * NS_PER_MS);
    say_batch(&stream.said, batch);
    assert_string_equal(stream.said.data,
                        "covered 1000+900; sample 50/500 cpu0 kf1; covered 1900+200; ");
    batch_free(batch);
    kperf_decoder_free(decoder);
}

TEST(the_fix_up_word_is_kept_where_it_can_be_a_caller)
{
    sample(WORDS(0x1000, 0x2000, 0, 0xa93b800000003000));
    sample(WORDS(0x1000, 0x2000, 0, 0x3001));
    sample(WORDS(0x1000, 0x2000, 0x4000, 0x10));
    assert_decodes("sample 50/500 cpu0 1000 2000 link=3000; sample 50/500 cpu0 1000 2000; "
                   "sample 50/500 cpu0 1000 2000 4000; ");
}

TEST(on_intel_the_fix_up_word_needs_a_system_call)
{
    stream.options.is_arm = false;
    sample(WORDS(0x1000, 0, 0x3001));
    tick(WORDS(0xf1, 0));
    user_half(WORDS(0x1000, 0, 0x3001));
    assert_decodes("sample 50/500 cpu0 1000; sample 50/500 cpu0 kf1 1000 link=3001; ");
}

TEST(async_callers_replace_the_executor)
{
    tick(NO_WORDS);
    async_half(0x245, 2, 3, WORDS(0x1000, 0x2000, 0xe000, 0xe100, 0, 0x2000, 0xa001, 0xb001, 1));
    tick(NO_WORDS);
    async_half(0x245, 9, 1, WORDS(0x1000, 0x2000, 0x2000, 0xa001));
    assert_decodes("sample 50/500 cpu0 1000 2000 a001 b001; sample 50/500 cpu0 1000 2000; ");
}

TEST(rosetta_shows_in_a_flag_or_in_dyld_events)
{
    tick(NO_WORDS);
    async_half(0xc5, 0, 0, WORDS(0x1000, 0, 0x3000));
    stream.tid = OTHER;
    put(0x1f05003c, 0, 0, 0, 0);
    sample(WORDS(0x1000, 0, 0x3000));
    assert_decodes("sample 50/500 cpu0 1000 translated; sample 60/600 cpu0 1000 translated; ");
}

TEST(a_stack_that_the_kernel_cut_is_marked)
{
    tick(NO_WORDS);
    async_half(0x55, 0, 0, WORDS(0x1000, 0x2000, 0x2000));
    assert_decodes("sample 50/500 cpu0 1000 2000 truncated; ");
}

TEST(a_failed_walk_leaves_no_stack)
{
    sample(NO_WORDS);
    assert_decodes("sample 50/500 cpu0; ");
}

TEST(counts_are_differences_that_span_no_loss)
{
    counted_tick(1000, 500, NO_WORDS);
    counted_tick(1600, 700, NO_WORDS);
    counted_tick(1ULL << 40, 900, NO_WORDS);
    user_half(WORDS(0x1000, 0, 0));
    put(0x07020008, 0, 0, 0, 0);
    counted_tick((1ULL << 40) + 5, 1000, NO_WORDS);
    assert_decodes("sample 50/500 cpu0 1000; sample 50/500 cpu0 1000 600/200; "
                   "sample 50/500 cpu0 1000; loss 1000+0; sample 50/500 cpu0; ");
}

TEST(a_tick_weighs_the_period_of_its_timer)
{
    put(0x25030000, 0, 0, 6000, 1);
    tick(NO_WORDS);
    assert_decodes("sample 50/500 cpu0 weight=250000; ");
}

TEST(a_loss_is_a_gap_that_nothing_is_joined_across)
{
    tick(NO_WORDS);
    stream.time += 10 * MS;
    put(0x25030000, 0, 0, MS, 1);
    put(0x25000001, 0xd, 1, 0, 1);
    put(0x25010004, APP, MAIN, 0, 1);
    stream.time += 300 * MS;
    put(0x07020008, 0, 0, 0, 0);
    put(0x25000002, 0xd, 0, 0, 0);
    user_half(WORDS(0x1000, 0, 0));
    stream.time += 5 * MS;
    sample(WORDS(0x2000, 0, 0));
    assert_string_equal(
        decode(true), "covered 1000+10; loss 1010+300; sample 50/500 cpu0 2000; covered 1310+5; ");
}

TEST(a_process_exits_after_the_last_sample_of_its_last_thread)
{
    stream.tid = OTHER;
    put(0x07000010, 60, 7, 0, 0);
    put_name(0x0701000c, "other");
    tick(WORDS(0xf1, 0));
    thread_gone(OTHER);
    assert_decodes("sample 60/600 cpu0 kf1; gone 60 600 -; exit 60 0 -; ");
}

TEST(the_image_left_by_an_exec_does_not_end_the_process)
{
    stream.tid = OTHER;
    put(0x07000004, 601, 60, 1, 7);
    put_name(0x07010004, "other");
    tick(WORDS(0xf1, 0));
    stream.tid = 601;
    put(0x07000008, 60, 0, 0, 0);
    put_name(0x07010008, "a name of exactly thirty-two byt");
    stream.tid = OTHER;
    put(0x07000010, 60, 7, 0, 0);
    put_name(0x0701000c, "other");
    thread_gone(OTHER);
    assert_decodes("sample 60/600 cpu0 kf1; exec 60 601 -; name 60 0 a name of exactly thirty-two "
                   "byt; gone 60 600 -; ");
}

TEST(a_launched_command_is_watched_with_its_descendants)
{
    stream.options.subject = APP;
    stream.options.with_descendants = true;
    spawn(700, 1, "child");
    stream.tid = 700;
    spawn(800, 2, "grandchild");
    stream.tid = OTHER;
    spawn(900, 3, "stranger");
    for (stream.tid = 600; stream.tid <= 900; stream.tid += 100)
        tick(NO_WORDS);
    assert_decodes("fork 70 700 of 50; name 70 0 child; fork 80 800 of 70; name 80 0 grandchild; "
                   "sample 70/700 cpu0; sample 80/800 cpu0; ");
    stream.options.with_descendants = false;
    assert_decodes("");
}

TEST(a_reused_pid_is_a_new_process)
{
    stream.options.subject = APP;
    stream.options.with_descendants = true;
    spawn(700, 1, "child");
    stream.tid = OTHER;
    spawn(701, 2, "stranger");
    stream.tid = 701;
    tick(NO_WORDS);
    assert_decodes("fork 70 700 of 50; name 70 0 child; gone 70 700 -; exit 70 0 -; ");
}

TEST(a_new_thread_map_ends_what_it_does_not_list)
{
    struct kperf_decoder *decoder = kperf_decoder_new(&stream.options);
    struct batch *batch = batch_new();
    kperf_decoder_take_thread_map(decoder, threads + 3, 1, batch);
    kperf_decoder_take_thread_map(decoder, threads, 1, batch);
    say_batch(&stream.said, batch);
    assert_string_equal(stream.said.data,
                        "name 60 0 other; name 0 0 kernel_task; gone 60 600 -; exit 60 0 -; ");
    batch_free(batch);
    kperf_decoder_free(decoder);
}

TEST(a_thread_names_itself)
{
    put_text(0x07010010, 0, 0, "com.example.a-name-that-takes-two-records");
    assert_decodes("thread 50 500 com.example.a-name-that-takes-two-records; ");
}

TEST(dyld_reports_images_and_the_cache)
{
    put_text(0x07010000, 16, 77, "/Applications/Viewer.app/Contents/Frameworks/libpng16.dylib");
    stream.tid = WORKER;
    put_text(0x07010000, 16, 78, "/another/thread/speaks/meanwhile");
    stream.tid = MAIN;
    put(0x1f050000, 0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x104000000, 0);
    put(0x1f050004, 42, 77, 0, 0);
    put_text(0x07010000, 16, 77, "");
    put(0x1f050028, 1, 0, 0x188000000, 0);
    put(0x1f05002c, 43, 0, 0, 0);
    put(0x1f050014, 0, 0, 0x104000000, 0);
    put(0x1f050004, 44, 0, 0, 0);
    assert_decodes("map 50 kind1 104000000 42 000102030405060708090a0b0c0d0e0f "
                   "/Applications/Viewer.app/Contents/Frameworks/libpng16.dylib; "
                   "map 50 kind2 188000000 43 01000000000000000000000000000000 -; "
                   "unmap 50 kind1 104000000 0 - -; ");
}

TEST(only_a_commit_longer_than_a_frame_is_marked)
{
    put(0x25030000, 0, 0, MS, 1);
    put(0x31ca0006, 0, 0, 0, 0);
    assert_decodes("");
    for (uint64_t length = 16; length <= 17; length++) {
        put(0x31ca0005, 0, 0, 0, 0);
        stream.time += length * MS;
        put(0x31ca0006, 0, 0, 0, 0);
    }
    assert_decodes("fact 11 commits 0; fact 12 - 16666666; commit 1016+17; frames 1000+33; ");
}

TEST(a_commit_that_is_read_late_keeps_its_own_times)
{
    put(0x31ca0005, 0, 0, 0, 0);
    stream.time += MS;
    put(0x31ca0006, 0, 0, 0, 0);
    put(0x31ca0005, 0, 0, 0, 0);
    stream.time += 20 * MS;
    put(0x31ca0006, 0, 0, 0, 0);
    struct kperf_decoder *decoder = kperf_decoder_new(&stream.options);
    struct batch *batch = batch_new();
    kperf_decoder_take_thread_map(decoder, threads + 1, 1, batch);
    kperf_decoder_restart(decoder, 1000 * NS_PER_MS, batch);
    kperf_decoder_feed(decoder, stream.records.data, 1, batch);
    kperf_decoder_advance(decoder, 1150 * NS_PER_MS, batch);
    kperf_decoder_feed(decoder, stream.records.data + 64, 2, batch);
    assert_int_equal(kperf_decoder_complete_ns(decoder), 1150 * NS_PER_MS);
    kperf_decoder_feed(decoder, stream.records.data + 3 * 64, 1, batch);
    say_batch(&stream.said, batch);
    assert_contains(stream.said.data, "16666666; commit 1001+20; ");
    batch_free(batch);
    kperf_decoder_free(decoder);
}

static struct buffer as_file(void)
{
    struct buffer file = {0};
    kdebug_file_begin(&file, 24000000, threads, COUNT_OF(threads));
    buffer_add(&file, stream.records.data, stream.records.size);
    return file;
}

static int read_file(const struct buffer *file, size_t step, struct error *error)
{
    buffer_release(&stream.said);
    return read_in_steps(&kdebug_reader, file, step, say_batch, &stream.said, error);
}

static void assert_cuts_do_not_matter(struct buffer file, const size_t *steps, size_t count)
{
    struct error error;
    assert_int_equal(read_file(&file, file.size, &error), 0);
    char *whole = xstrdup(stream.said.data);
    assert_contains(whole, "sample ");
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(read_file(&file, steps[i], &error), 0);
        assert_true(strcmp(whole, stream.said.data) == 0);
    }
    free(whole);
    buffer_release(&file);
}

TEST(a_file_reads_the_same_however_it_is_cut)
{
    assert_cuts_do_not_matter(read_fixture("kperf/constructed.kdebug"),
                              (size_t[]){1, 7, 63, 64, 65, 4097}, 6);
}

TEST(so_does_the_constructed_stream)
{
    assert_cuts_do_not_matter(read_corpus("kperf/constructed-arm64.kdebug"),
                              (size_t[]){37, 64, 4099}, 3);
}

TEST(a_real_user_half_is_read)
{
    struct buffer table = read_corpus("kperf/real-user-half.tsv");
    stream.tid = 0x7a5;
    put(0x25000001, 0xd, 1, 0, 1);
    put(0x25010004, 149, stream.tid, 0, 1);
    put(0x25000002, 0xd, 0, 0, 0);
    for (char *next = strchr(table.data, '\n'); next[1];) {
        uint64_t cells[6];
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            cells[i] = strtoull(next, &next, 16);
        put((uint32_t)cells[0], cells[2], cells[3], cells[4], cells[5]);
    }
    buffer_release(&table);
    assert_decodes("sample 149/1957 cpu0 1b5c05bf0 19376e4d4 1025c9930 1d1160b3c link=19376e6d4; ");
}

TEST(a_file_that_is_cut_short_keeps_its_samples)
{
    sample(WORDS(0x1000, 0, 0));
    buffer_add(&stream.records, "part", 4);
    struct buffer file = as_file();
    struct error error;
    assert_int_equal(read_file(&file, 100, &error), 0);
    assert_contains(stream.said.data, "sample 50/500 cpu0 1000; ");
    assert_contains(stream.said.data, "is cut short in a record");
    assert_contains(stream.said.data, "a sample counts as 1 ms");
    file.size = 300;
    assert_int_equal(read_file(&file, 100, &error), -1);
    assert_contains(error.text, "cut short before its first record");
    buffer_release(&file);
}

TEST(a_damaged_file_is_refused)
{
    static const struct {
        size_t offset;
        uint32_t value;
        const char *message;
    } damages[] = {
        {0, 0x55aa0300, "version 2"},
        {4, 0xffffffff, "4294967295 threads"},
        {24, 0, "no clock rate"},
        {4096 + 2 * 64 + 16, 5000, "more than 512 frames"},
    };
    tick(NO_WORDS);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        struct buffer file = as_file();
        struct error error;
        memcpy(file.data + damages[i].offset, &damages[i].value, 4);
        assert_true(kdebug_reader.recognises(file.data, READER_HEAD_SIZE));
        assert_int_equal(read_file(&file, 1000, &error), -1);
        assert_contains(error.text, damages[i].message);
        buffer_release(&file);
    }
}

TEST(too_many_waiting_ticks_are_all_counted)
{
    for (int i = 0; i < 20000; i++)
        tick(NO_WORDS);
    assert_int_equal(strlen(decode(false)), 20000 * strlen("sample 50/500 cpu0; "));
}

TEST(too_many_threads_are_refused)
{
    for (uint64_t i = 0; i < KDEBUG_THREAD_LIMIT; i++)
        put(0x07000004, 1000 + i, APP, 0, 0);
    struct buffer file = as_file();
    struct error error;
    assert_int_equal(read_file(&file, 1 << 16, &error), -1);
    assert_contains(error.text, "more than 262144 threads at once");
    buffer_release(&file);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, stream_begin, stream_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(ticks_share_a_late_user_stack_from_another_cpu),
        CASE(brackets_of_two_cpus_interleave),
        CASE(idle_ticks_and_coprocessors_give_nothing),
        CASE(the_kernel_is_pid_0_and_waits_for_no_user_stack),
        CASE(a_tick_waits_a_second_and_holds_completeness_back),
        CASE(the_fix_up_word_is_kept_where_it_can_be_a_caller),
        CASE(on_intel_the_fix_up_word_needs_a_system_call),
        CASE(async_callers_replace_the_executor),
        CASE(rosetta_shows_in_a_flag_or_in_dyld_events),
        CASE(a_stack_that_the_kernel_cut_is_marked),
        CASE(a_failed_walk_leaves_no_stack),
        CASE(counts_are_differences_that_span_no_loss),
        CASE(a_tick_weighs_the_period_of_its_timer),
        CASE(a_loss_is_a_gap_that_nothing_is_joined_across),
        CASE(a_process_exits_after_the_last_sample_of_its_last_thread),
        CASE(the_image_left_by_an_exec_does_not_end_the_process),
        CASE(a_launched_command_is_watched_with_its_descendants),
        CASE(a_reused_pid_is_a_new_process),
        CASE(a_new_thread_map_ends_what_it_does_not_list),
        CASE(a_thread_names_itself),
        CASE(dyld_reports_images_and_the_cache),
        CASE(only_a_commit_longer_than_a_frame_is_marked),
        CASE(a_commit_that_is_read_late_keeps_its_own_times),
        CASE(a_file_reads_the_same_however_it_is_cut),
        CASE(so_does_the_constructed_stream),
        CASE(a_real_user_half_is_read),
        CASE(a_file_that_is_cut_short_keeps_its_samples),
        CASE(a_damaged_file_is_refused),
        CASE(too_many_waiting_ticks_are_all_counted),
        CASE(too_many_threads_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
