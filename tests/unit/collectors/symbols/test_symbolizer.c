/* Address spaces, threads and memory, on events alone: no file is read. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/naming.h"

#define KERNEL UINT64_C(0xfffffe0007000000)

static int set_up(void **state)
{
    *state = rig_new(ADDRESSES_FOREIGN);
    return 0;
}

static int tear_down(void **state)
{
    rig_free(*state);
    return 0;
}

static void map(struct rig *rig, int pid, uint64_t start, uint64_t size, const char *path)
{
    rig_mapping(rig, EVENT_MAP,
                (struct mapping_event){
                    .kind = MAPPING_ELF, .pid = pid, .start = start, .size = size, .path = path});
}

static void unknown_addresses_are_their_own_names(void **state)
{
    struct rig *rig = *state;
    assert_string_equal(rig_stack(rig, 7, STACK(0xABC0, 0x2000)), "0xabc0;0x1fff");
    assert_int_equal(rig_frame(rig, 0)->image, IMAGE_NONE);
    assert_int_equal(rig_frame(rig, 1)->offset, 0x1fff);
    assert_string_equal(rig_stack(rig, 7, NULL, 0), "");
    assert_string_equal(rig_stack(rig, 7, STACK(0, 0)), "0x0;0x0");
}

static void unnamed_kernel_frames_become_one(void **state)
{
    struct rig *rig = *state;
    struct raw_sample_event *raw = rig_sample(rig, 7, STACK(KERNEL, KERNEL + 64, 0, 0x1000));
    raw->kernel_depth = 3;
    raw->user_depth = 1;
    assert_string_equal(rig_last_stack(rig), "[kernel];0x1000");
    assert_int_equal(rig_image(rig, 0)->owner, CODE_KERNEL);
}

static void only_events_for_the_model_remain(void **state)
{
    struct rig *rig = *state;
    batch_add_fact(rig->pending, FACT_SOURCE, "kperf", 0);
    map(rig, 7, 0x1000, 0x1000, "/gone/app");
    rig_sample(rig, 7, STACK(0x1010))->tick.cpu = 3;
    rig_task(rig, EVENT_EXIT, (struct task_event){.pid = 7});
    batch_add(rig->pending, EVENT_LOSS, 5, 6);
    rig_name(rig);
    assert_int_equal(rig->named->event_count, 3);
    assert_int_equal(rig->named->events[0].kind, EVENT_FACT);
    assert_int_equal(rig->named->events[1].sample.tick.cpu, 3);
    assert_int_equal(rig->named->events[1].sample.tick.weight, NS_PER_MS);
    assert_int_equal(rig->named->events[2].duration_ns, 6);
}

static void a_later_mapping_replaces_what_it_overlaps(void **state)
{
    struct rig *rig = *state;
    map(rig, 7, 0x1000, 0x3000, "/gone/old");
    assert_string_equal(rig_stack(rig, 7, STACK(0x2800)), "old+0x1800");
    map(rig, 7, 0x2000, 0x1000, "/usr/lib/gone/new");
    assert_string_equal(rig_stack(rig, 7, STACK(0x2800, 0x2000, 0x3001, 0x4001)),
                        "new+0x800;old+0xfff;old+0x2000;0x4000");
    assert_int_equal(rig_image(rig, 0)->owner, CODE_SYSTEM);
    rig_mapping(rig, EVENT_UNMAP, (struct mapping_event){.pid = 7, .start = 0x2000});
    map(rig, 7, 0x3000, 0x1000, "//anon");
    assert_string_equal(rig_stack(rig, 7, STACK(0x2800, 0x3001, 0x1001)), "0x2800;0x3000;old+0x0");
}

static void mappings_agree_with_a_page_table(void **state)
{
    struct rig *rig = *state;
    char pages[64][32] = {{0}}, path[32];
    uint64_t seed = 1;
    for (int step = 0; step < 500; step++) {
        uint64_t first = next_random(&seed) % 56, count = 1 + next_random(&seed) % 8;
        snprintf(path, sizeof path, "/gone/%d", step);
        map(rig, 7, first << 12, count << 12, path);
        for (uint64_t i = 0; i < count; i++)
            snprintf(pages[first + i], sizeof *pages, "%d+0x%x", step, (unsigned)i << 12);
        uint64_t page = next_random(&seed) % 64;
        snprintf(path, sizeof path, "0x%x", (unsigned)page << 12);
        assert_string_equal(rig_stack(rig, 7, STACK(page << 12)),
                            *pages[page] ? pages[page] : path);
    }
}

static void a_fork_copies_and_an_exec_forgets(void **state)
{
    struct rig *rig = *state;
    rig_task(rig, EVENT_PROCESS_NAME, (struct task_event){.pid = 7, .name = "make"});
    map(rig, 7, 0x1000, 0x1000, "/gone/make");
    rig_task(rig, EVENT_FORK, (struct task_event){.pid = 8, .parent_pid = 7});
    rig_sample(rig, 8, STACK(0x1010));
    rig_task(rig, EVENT_EXEC, (struct task_event){.pid = 8, .name = "cc"});
    assert_string_equal(rig_stack(rig, 8, STACK(0x1010)), "0x1010");
    assert_string_equal(rig_thread(rig)->process_name, "cc");
    const struct sample_event *before = &rig->named->events[0].sample;
    assert_string_equal(rig->named->frames[before->frames[0]].name, "make+0x10");
    assert_string_equal(rig->named->threads[before->thread].process_name, "make");
    assert_string_equal(rig_stack(rig, 7, STACK(0x1010)), "make+0x10");
}

static void an_exited_process_lingers_briefly(void **state)
{
    struct rig *rig = *state;
    map(rig, 7, 0x1000, 0x1000, "/gone/app");
    map(rig, 8, 0x1000, 0x1000, "/gone/sleeper");
    rig_task(rig, EVENT_EXIT, (struct task_event){.pid = 7});
    rig_name(rig);
    assert_string_equal(rig_stack(rig, 7, STACK(0x1010)), "app+0x10");
    rig->now_ns += 600 * NS_PER_S;
    rig_stack(rig, 9, STACK(1));
    assert_string_equal(rig_stack(rig, 7, STACK(0x1010)), "0x1010");
    assert_string_equal(rig_stack(rig, 8, STACK(0x1010)), "sleeper+0x10");
}

static void threads_have_names_and_the_oldest_is_main(void **state)
{
    struct rig *rig = *state;
    rig_task(rig, EVENT_THREAD_NAME, (struct task_event){.pid = 7, .tid = 501});
    rig_task(rig, EVENT_THREAD_NAME,
             (struct task_event){.pid = PID_UNKNOWN, .tid = 502, .name = "io"});
    rig_sample(rig, 7, STACK(1))->tid = 502;
    rig_name(rig);
    assert_string_equal(rig_thread(rig)->name, "io");
    assert_false(rig_thread(rig)->is_main);
    rig_sample(rig, 7, STACK(1))->tid = 501;
    rig_name(rig);
    assert_true(rig_thread(rig)->is_main);
    rig_sample(rig, 8, STACK(1))->tid = 502;
    rig_name(rig);
    assert_null(rig_thread(rig)->name);
}

static void a_batch_defines_everything_once(void **state)
{
    struct rig *rig = *state;
    map(rig, 7, 0x1000, 0x1000, "/gone/app");
    map(rig, 8, 0x9000, 0x1000, "/gone/app");
    for (int batch = 0; batch < 2; batch++) {
        for (int i = 0; i < 10; i++) {
            rig_sample(rig, 7, STACK(0x1010, 0x1021));
            rig_sample(rig, 8, STACK(0x9010, 0x9021));
        }
        rig_name(rig);
        assert_int_equal(rig->named->frame_count, 2);
        assert_int_equal(rig->named->image_count, 1);
        assert_int_equal(rig->named->thread_count, 2);
    }
}

static void a_flood_of_forks_is_bounded(void **state)
{
    struct rig *rig = *state;
    for (uint64_t i = 1; i <= 20000; i++)
        map(rig, 7, i << 12, 0x1000, "/gone/app");
    for (int pid = 8; pid < 2000; pid++)
        rig_task(rig, EVENT_FORK, (struct task_event){.pid = pid, .parent_pid = 7});
    assert_string_equal(rig_stack(rig, 8, STACK(0x1010)), "app+0x10");
    assert_in_range(symbolizer_bytes(rig->symbolizer), 1, 64 << 20);
}

/* Every other process is a program never seen before, and every tenth exit is lost. */
static size_t peak_over_a_build(struct rig *rig, int seconds)
{
    size_t peak = 0;
    for (int second = 0; second < seconds; second++, rig->now_ns += NS_PER_S) {
        for (int i = 0; i < 10; i++) {
            int pid = (int)(rig->now_ns / NS_PER_S * 10 + i);
            uint64_t base = (uint64_t)pid << 20;
            char *path = xasprintf("/gone/conftest%d", i % 2 ? pid : 0);
            rig_task(rig, EVENT_FORK, (struct task_event){.pid = pid, .parent_pid = 1});
            rig_task(rig, EVENT_EXEC, (struct task_event){.pid = pid, .name = "cc"});
            map(rig, pid, base, 0x1000, path);
            rig_sample(rig, pid, STACK(base + 16, base + 64, base + 0x8000));
            if (i > 0)
                rig_task(rig, EVENT_EXIT, (struct task_event){.pid = pid});
            free(path);
        }
        assert_contains(rig_last_stack(rig), "+0x10;conftest");
        peak = symbolizer_bytes(rig->symbolizer) > peak ? symbolizer_bytes(rig->symbolizer) : peak;
    }
    return peak;
}

static void memory_is_flat_and_within_the_budget(void **state)
{
    struct rig *rig = *state;
    rig->request.symbol_budget_bytes = 4 << 20;
    size_t early = peak_over_a_build(rig, 1800);
    assert_in_range(peak_over_a_build(rig, 1800), 1, early + early / 10);
    assert_in_range(early, 1, 4 << 20);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(unknown_addresses_are_their_own_names),
        TEST(unnamed_kernel_frames_become_one),
        TEST(only_events_for_the_model_remain),
        TEST(a_later_mapping_replaces_what_it_overlaps),
        TEST(mappings_agree_with_a_page_table),
        TEST(a_fork_copies_and_an_exec_forgets),
        TEST(an_exited_process_lingers_briefly),
        TEST(threads_have_names_and_the_oldest_is_main),
        TEST(a_batch_defines_everything_once),
        TEST(a_flood_of_forks_is_bounded),
        TEST(memory_is_flat_and_within_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
