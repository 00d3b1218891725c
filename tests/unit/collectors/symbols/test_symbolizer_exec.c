/* kperf's records through the decoder and the symbolizer, with libproc ahead of them. */
#include <stdio.h>
#include <string.h>

#include "collectors/kperf/decoder.h"
#include "tests/standins/libproc.h"
#include "tests/unit/support/naming.h"

#define PROGRAM UINT64_C(0x104000000)
#define DYLD UINT64_C(0x105000000)

enum {
    PID = 4211,
    FIRST_TID = 500,
    NEXT_TID = 600,
    MAP = 0x1f050000,
    UNMAP = 0x1f050014,
};

static struct rig *rig;
static struct kperf_decoder *decoder;
static uint64_t now_ns;

static void put(uint64_t tid, uint32_t id, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    const struct kdebug_record record = {
        .time = ++now_ns, .args = {a, b, c, d}, .tid = tid, .id = id};
    kperf_decoder_feed(decoder, &record, 1, rig->pending);
}

static void put_sample(uint64_t tid, uint64_t pc)
{
    put(tid, KDEBUG_SAMPLE | KDEBUG_START, 0xd, 1, 0, 1);
    put(tid, KDEBUG_THREAD_INFO, PID, tid, 0, 1);
    put(tid, KDEBUG_SAMPLE | KDEBUG_END, 0xd, 0, 0, 0);
    put(tid, KDEBUG_SAMPLE | KDEBUG_START, 0x9, 1, 0, 0);
    put(tid, KDEBUG_USER_HEADER, 0x45, 3, 0, 0);
    put(tid, KDEBUG_USER_WORDS, pc, 0, 0, 0);
    put(tid, KDEBUG_THREAD_INFO, PID, tid, 0, 1);
    put(tid, KDEBUG_SAMPLE | KDEBUG_END, 0x9, 0, 0, 0);
}

static void put_exec(uint64_t tid, const char *name)
{
    uint64_t text[2] = {0};
    snprintf((char *)text, sizeof text, "%s", name);
    put(tid, KDEBUG_EXEC, PID, 0, 0, 0);
    put(tid, KDEBUG_EXEC_NAME, text[0], text[1], 0, 0);
}

/* No such file exists, so a name shows the image and the offset. */
static void put_image(uint64_t tid, uint32_t event, const char *name, uint64_t address)
{
    uint64_t text[2] = {0};
    snprintf((char *)text, sizeof text, "/gone/%s", name);
    put(tid, KDEBUG_STRING | KDEBUG_START | KDEBUG_END, event, 7, text[0], text[1]);
    put(tid, event, address, 1, address, 0);
    put(tid, event + 4, 0, 7, 0, 0);
}

static void put_launch(uint64_t tid, const char *name)
{
    put_exec(tid, name);
    put_image(tid, UNMAP, "dyld", DYLD);
    put_image(tid, MAP, name, PROGRAM);
}

/* What libproc says from now on. The program is 16 KB of text that has no symbols. */
static void now_runs(const char *name, uint64_t tid, uint64_t address, bool under_rosetta)
{
    const struct {
        uint32_t header[8], command[2];
        char name[16];
        uint64_t address, size, file_offset, file_size;
        uint32_t protections[2], rest[2];
    } image = {.header = {0xfeedfacf, 0x0100000c, 0, 2, 1, 72},
               .command = {0x19, 72},
               .name = "__TEXT",
               .size = 0x4000,
               .file_size = 0x4000,
               .protections = {5, 5}};
    FILE *file = fopen(scratch_path(name), "wb");
    assert_int_equal(fwrite(&image, sizeof image, 1, file), 1);
    fclose(file);
    libproc_add_process(PID, name, under_rosetta);
    libproc_add_thread(PID, tid, NULL);
    assert_true(libproc_map_image(PID, scratch_path(name), 0, address));
}

static const char *name_of(uint64_t tid, uint64_t pc)
{
    put_sample(tid, pc);
    return rig_last_stack(rig);
}

static size_t samples_named(void)
{
    size_t count = 0;
    rig_name(rig);
    for (size_t i = 0; i < rig->named->event_count; i++)
        count += rig->named->events[i].kind == EVENT_SAMPLE;
    return count;
}

static void watch(int subject)
{
    kperf_decoder_free(decoder);
    decoder = kperf_decoder_new(&(struct kperf_decoder_options){.xnu = naming_xnu(),
                                                                .timebase = {1, 1},

                                                                .is_arm = true,
                                                                .subject = subject,
                                                                .with_descendants = true});
}

static void a_later_program_lends_neither_name_nor_images(void **state)
{
    (void)state;
    now_runs("clang", NEXT_TID, PROGRAM, true);
    put_launch(FIRST_TID, "shim");
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x100), "shim+0x100");
    assert_string_equal(rig_thread(rig)->process_name, "shim");
}

static void nor_does_the_same_program_at_another_address(void **state)
{
    (void)state;
    now_runs("sh", NEXT_TID, PROGRAM + 0x4000, false);
    put_launch(FIRST_TID, "sh");
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x4100), "sh+0x4100");
}

static void nor_does_it_to_a_process_that_was_running_already(void **state)
{
    (void)state;
    now_runs("clang", NEXT_TID, PROGRAM, false);
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x100), "0x104000100");
    assert_null(rig_thread(rig)->process_name);
}

static void a_process_whose_oldest_thread_has_ended_is_scanned_later(void **state)
{
    (void)state;
    now_runs("daemon", NEXT_TID, PROGRAM, false);
    name_of(FIRST_TID, PROGRAM + 0x100);
    now_ns += NS_PER_S;
    assert_string_equal(name_of(NEXT_TID, PROGRAM + 0x100), "daemon+0x100");
    assert_string_equal(rig_thread(rig)->process_name, "daemon");
}

static void a_thread_that_outlives_an_exec_is_not_in_the_new_program(void **state)
{
    (void)state;
    now_runs("clang", NEXT_TID, PROGRAM, false);
    put_exec(NEXT_TID, "clang");
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x100), "0x104000100");
}

static void a_lost_exec_leaves_none_of_the_old_images(void **state)
{
    (void)state;
    now_runs("shim", FIRST_TID, PROGRAM, false);
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x100), "shim+0x100");
    put(0, KDEBUG_LOST, 0, 0, 0, 0);
    assert_string_equal(name_of(FIRST_TID + 1, PROGRAM + 0x100), "shim+0x100");
    put(0, KDEBUG_LOST, 0, 0, 0, 0);
    libproc_remove_process(PID);
    assert_string_equal(name_of(NEXT_TID, PROGRAM + 0x100), "0x104000100");
}

static void dyld_is_named_although_it_speaks_a_batch_later(void **state)
{
    (void)state;
    static const uint32_t events[] = {UNMAP, MAP};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        put_exec(FIRST_TID + i, "cc");
        int64_t before_ns = (int64_t)now_ns;
        put_sample(FIRST_TID + i, DYLD + 0x100);
        now_ns += 200 * NS_PER_MS;
        put_image(FIRST_TID + i, MAP, "cc", PROGRAM);
        kperf_decoder_advance(decoder, (int64_t)now_ns, rig->pending);
        assert_int_equal(samples_named(), 0);
        assert_true(kperf_decoder_complete_ns(decoder) < before_ns + 10);
        put_image(FIRST_TID + i, events[i], "dyld", DYLD);
        assert_string_equal(rig_last_stack(rig), "dyld+0x100");
    }
}

static void so_it_is_in_a_command_that_execed_before_the_trace(void **state)
{
    (void)state;
    watch(PID);
    now_runs("make", FIRST_TID, PROGRAM, false);
    put_sample(FIRST_TID, DYLD + 0x100);
    put_image(FIRST_TID, UNMAP, "dyld", DYLD);
    assert_string_equal(rig_last_stack(rig), "dyld+0x100");
    assert_string_equal(name_of(FIRST_TID, DYLD + 0x100), "0x105000100");
}

static void no_sample_is_lost_when_dyld_says_nothing(void **state)
{
    (void)state;
    now_runs("quiet", FIRST_TID, PROGRAM, false);
    put_exec(FIRST_TID, "quiet");
    put_sample(FIRST_TID, PROGRAM + 0x100);
    now_ns += 2 * NS_PER_S;
    kperf_decoder_advance(decoder, (int64_t)now_ns, rig->pending);
    assert_string_equal(rig_last_stack(rig), "quiet+0x100");

    for (uint64_t tid = NEXT_TID; tid < NEXT_TID + 2; tid++) {
        put_exec(tid, "quiet");
        put_sample(tid, DYLD);
    }
    put(0, KDEBUG_THREAD_GONE, NEXT_TID + 1, 0, 0, 0);
    assert_int_equal(samples_named(), 2);
    put_exec(NEXT_TID + 2, "quiet");
    put_sample(NEXT_TID + 2, DYLD);
    kperf_decoder_finish(decoder, rig->pending);
    assert_int_equal(samples_named(), 1);
}

static void an_image_without_a_file_runs_to_the_next_or_for_128_mb(void **state)
{
    (void)state;
    put_launch(FIRST_TID, "conftest");
    put_image(FIRST_TID, MAP, "libz", PROGRAM + 0x8000);
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x7ffc), "conftest+0x7ffc");
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x8010), "libz+0x10");
    assert_string_equal(name_of(FIRST_TID, PROGRAM + 0x8000 + (128 << 20)), "0x10c008000");
}

static int begin(void **state)
{
    (void)state;
    rig = rig_new(ADDRESSES_DARWIN);
    now_ns = NS_PER_S;
    watch(PID_UNKNOWN);
    return 0;
}

static int end(void **state)
{
    (void)state;
    kperf_decoder_free(decoder);
    decoder = NULL;
    rig_free(rig);
    return 0;
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(a_later_program_lends_neither_name_nor_images),
        TEST(nor_does_the_same_program_at_another_address),
        TEST(nor_does_it_to_a_process_that_was_running_already),
        TEST(a_process_whose_oldest_thread_has_ended_is_scanned_later),
        TEST(a_thread_that_outlives_an_exec_is_not_in_the_new_program),
        TEST(a_lost_exec_leaves_none_of_the_old_images),
        TEST(dyld_is_named_although_it_speaks_a_batch_later),
        TEST(so_it_is_in_a_command_that_execed_before_the_trace),
        TEST(no_sample_is_lost_when_dyld_says_nothing),
        TEST(an_image_without_a_file_runs_to_the_next_or_for_128_mb),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
