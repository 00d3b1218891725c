/* The binaries of a report, found again in a process of the libproc stand-in. */
#include <stdio.h>

#include "collectors/sample/report.h"
#include "tests/standins/libproc.h"
#include "tests/unit/support/naming.h"

enum {
    PID = 4211,
};

static const char report[] = "Analysis of sampling app (pid 4211) every 1 millisecond\n"
                             "Call graph:\n"
                             "    1 Thread_2\n"
                             "      1 main  (in app) + 4  [0x100004004]\n"
                             "        1 blur  (in libblur.dylib) + 4  [0x100100004]\n"
                             "          1 run  (in plugin) + 4  [0x100200004]\n"
                             "\n"
                             "Binary Images:\n"
                             "0x100004000 - 0x100007fff +app (0) <01> /Users/*/app\n"
                             "0x100100000 - 0x100103fff +libblur.dylib (0) <02> "
                             "/Users/USER/Desktop/libblur.dylib\n"
                             "0x100200000 - 0x100203fff +plugin (0) <03> /Users/*/plugin\n";

static void load(const char *name, uint64_t address)
{
    /* A Mach-O header, and the command for one executable segment that begins with it. */
    static const uint32_t words[26] = {
        [0] = 0xfeedfacf, [4] = 1, [8] = 0x19, [9] = 72, [16] = 0x4000, [20] = 0x4000, [23] = 5};
    FILE *file = fopen(scratch_path(name), "wb");
    assert_int_equal(fwrite(words, sizeof words, 1, file), 1);
    fclose(file);
    assert_true(libproc_map_image(PID, scratch_path(name), 0, address));
}

static void redacted_paths_are_restored_after_the_process_has_gone(void **state)
{
    (void)state;
    const struct xnu xnu = {.proc_pidinfo = libproc_pidinfo};
    struct paths paths = {0};
    libproc_add_process(PID, "app", false);
    load("app", 0x100004000);
    paths_scan(&paths, &xnu, PID);
    load("libblur.dylib", 0x100100000);
    load("earlier-plugin", 0x100200000);
    paths_scan(&paths, &xnu, PID);
    libproc_reset();
    paths_scan(&paths, &xnu, PID);

    struct error error;
    struct batch *batch = batch_new();
    struct sample_report *reader =
        sample_report_open("report", (struct graph_window){.paths = &paths});
    assert_int_equal(sample_report_feed(reader, report, sizeof report - 1, batch, &error), 0);
    assert_int_equal(sample_report_finish(reader, batch, &error), 0);
    assert_string_equal(batch->images[0].path, scratch_path("app"));
    assert_string_equal(batch->images[1].path, scratch_path("libblur.dylib"));
    assert_string_equal(batch->images[2].path, "/Users/*/plugin");
    sample_report_close(reader);
    batch_free(batch);
    paths_release(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(redacted_paths_are_restored_after_the_process_has_gone),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
