#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/cpu/plist.h"
#include "collectors/readers.h"
#include "tests/unit/support/support.h"

struct outcome {
    struct run *run;
    struct buffer notices;
    struct error error;
    int status;
};

static void take(void *context, struct batch *batch)
{
    struct outcome *outcome = context;
    run_add(outcome->run, batch);
    for (size_t i = 0; i < batch->event_count; i++)
        if (batch->events[i].kind == EVENT_NOTICE)
            buffer_add_text(&outcome->notices, batch->events[i].notice);
}

/* Releases the bytes. The outcome is valid until the next call. */
static const struct outcome *read_bytes(struct buffer bytes, size_t step)
{
    static struct outcome outcome;
    if (outcome.run)
        run_free(outcome.run);
    buffer_release(&outcome.notices);
    outcome.run = run_new(1 << 24);
    outcome.status =
        read_in_steps(&powermetrics_reader, &bytes, step, take, &outcome, &outcome.error);
    buffer_release(&bytes);
    return &outcome;
}

static const struct run *run_of(struct buffer bytes, size_t step)
{
    assert_true(powermetrics_reader.recognises(bytes.data, READER_HEAD_SIZE));
    const struct outcome *outcome = read_bytes(bytes, step);
    assert_int_equal(outcome->status, 0);
    return outcome->run;
}

static struct core_reading core_of(const struct run *run, int cpu)
{
    return readings_core(run->readings, cpu, RANGE_ALL);
}

static void throttling_power_and_heat_are_read(void **state)
{
    (void)state;
    const struct run *run = run_of(read_fixture("cpu/throttled.plist"), 4096);
    struct core_reading core = core_of(run, 0);
    assert_near(core.mhz, 3936, 0.5);
    assert_near(core.requested_mhz, 4464, 0.5);
    assert_true(core_is_throttled(&core) && core.kind == 'P');
    assert_near(core_of(run, 1).load, 0.5, 1e-6);
    assert_near(readings_system(run->readings, RANGE_ALL).watts, 12.5, 1e-6);
    assert_int_equal(readings_system(run->readings, RANGE_ALL).thermal, THERMAL_HEAVY);
    assert_int_equal(run->facts[FACT_WALL_CLOCK].number, INT64_C(1767323044500) * NS_PER_MS);
}

static void a_core_at_0_mhz_and_nan_percent_takes_its_clusters_clock(void **state)
{
    (void)state;
    const struct run *run = run_of(read_fixture("cpu/nan.plist"), 4096);
    assert_true(isnan(core_of(run, 0).load));
    assert_near(core_of(run, 0).mhz, 3264, 0.5);
    assert_near(core_of(run, 1).mhz, 3264, 0.5);
}

static struct buffer stream_of_two(void)
{
    struct buffer stream = {0};
    struct buffer first = read_fixture("cpu/throttled.plist");
    struct buffer second = read_fixture("cpu/nan.plist");
    buffer_add_text(&stream, "\xef\xbb\xbf");
    for (const char *at = first.data; *at; at++)
        buffer_add_text(&stream, *at == '\n' ? "\r\n" : (char[]){*at, '\0'});
    buffer_add(&stream, "", 1);
    buffer_add(&stream, second.data, second.size);
    buffer_release(&first);
    buffer_release(&second);
    return stream;
}

static void a_stream_reads_alike_however_it_is_cut(void **state)
{
    (void)state;
    for (size_t step = 1; step < 5000; step = step * 3 + 1) {
        const struct run *run = run_of(stream_of_two(), step);
        assert_int_equal(range_length(run_extent(run)), NS_PER_S);
        assert_near(core_of(run, 1).mhz, (3936 + 3264) / 2.0, 0.5);
    }
}

static void a_stream_that_is_cut_short_keeps_its_whole_intervals(void **state)
{
    (void)state;
    struct buffer stream = stream_of_two();
    stream.size -= 100;
    const struct outcome *outcome = read_bytes(stream, 4096);
    assert_int_equal(outcome->status, 0);
    assert_near(core_of(outcome->run, 1).mhz, 3936, 0.5);
    assert_contains(outcome->notices.data, "cut short");
}

static void assert_refused(const char *before, const char *piece, size_t count, const char *after,
                           const char *reason)
{
    struct buffer bytes = {0};
    buffer_add_text(&bytes, before);
    for (size_t i = 0; i < count; i++)
        buffer_add_text(&bytes, piece);
    buffer_add_text(&bytes, after);
    const struct outcome *outcome = read_bytes(bytes, 65536);
    assert_int_equal(outcome->status, -1);
    assert_contains(outcome->error.text, reason);
    assert_contains(outcome->error.text, "record with `sudo powermetrics");
}

static void bad_input_is_refused_with_the_reason(void **state)
{
    (void)state;
    assert_refused("<plist><dict/>", "", 0, "</plist>", "not the output of powermetrics");
    assert_refused("<plist><dict>", "", 0, "", "ends before its </plist>");
    assert_refused("<plist>\n<dict>", "", 0, "</plist>", "line 2");
    assert_refused("<plist>", "<array>", 100000, "</plist>", "more than 64 deep");
    assert_refused("<plist><array>", "<true/>", PLIST_VALUE_LIMIT, "</array></plist>", "400,000");
    assert_refused("<plist>", "                ", PLIST_SIZE_LIMIT / 16, "", "16 MB");
}

static void entities_are_text(void **state)
{
    (void)state;
    static const char document[] = "<!DOCTYPE plist [<!ENTITY a 'aaaa'>]>"
                                   "<plist><string>&a; &lt; \xff</string></plist>";
    struct error error;
    json_t *value = plist_parse(document, strlen(document), &error);
    assert_string_equal(json_string_value(value), "&a; < \xef\xbf\xbd");
    json_decref(value);
}

static void real_apple_silicon_is_read(void **state)
{
    (void)state;
    const struct run *run = run_of(read_corpus("cpu/powermetrics-plist/m1-macos13-a.xml"), 1000);
    assert_int_equal(readings_cpu_count(run->readings), 8);
    assert_near(core_of(run, 0).load, 1 - 0.907821, 1e-6);
    assert_near(core_of(run, 0).mhz, 1046.15, 0.01);
    /* The cluster's own mean is 618 MHz, since an M1 counts its idle time at the lowest step. */
    assert_near(core_of(run, 4).mhz, 1026.43, 0.01);
    assert_near(readings_system(run->readings, RANGE_ALL).watts, 0.0440773, 1e-6);
    assert_int_equal(readings_system(run->readings, RANGE_ALL).thermal, THERMAL_NOMINAL);

    run = run_of(read_corpus("cpu/powermetrics-plist/m2ultra-macos14.xml"), 1000);
    assert_int_equal(readings_cpu_count(run->readings), 24);
    for (int cpu = 0; cpu < 24; cpu++) {
        struct core_reading core = core_of(run, cpu);
        assert_int_equal(core.kind, cpu % 12 < 4 ? 'E' : 'P');
        assert_int_equal(core.cluster, cpu / 4);
        assert_false(core_is_throttled(&core));
    }
    assert_near(core_of(run, 5).requested_mhz, 3471, 1);
    assert_near(core_of(run, 5).mhz, 3471, 5);
}

static void a_real_intel_mac_is_read(void **state)
{
    (void)state;
    const struct run *run =
        run_of(read_corpus("cpu/powermetrics-plist/intel-haswell-osx10.9.plist"), 1000);
    assert_int_equal(readings_cpu_count(run->readings), 8);
    assert_near(core_of(run, 0).mhz, 1478.51, 0.01);
    assert_near(core_of(run, 5).mhz, 2250.53, 0.01);
    assert_near(core_of(run, 1).load, 1 - 0.91766, 1e-6);
    assert_near(readings_system(run->readings, RANGE_ALL).watts, 3.03713, 1e-5);
}

static void real_files_without_clocks_make_none_up(void **state)
{
    (void)state;
    const struct outcome *outcome =
        read_bytes(read_corpus("cpu/powermetrics-plist/intel-vmware-no-freq.plist"), 1000);
    assert_int_equal(outcome->status, 0);
    assert_true(isnan(core_of(outcome->run, 7).mhz) && isnan(core_of(outcome->run, 7).load));

    outcome = read_bytes(read_corpus("cpu/powermetrics-plist/intel-core2-no-processor.plist"), 999);
    assert_int_equal(outcome->status, 0);
    assert_contains(outcome->notices.data, "says nothing about the cores");

    outcome = read_bytes(read_corpus("cpu/powermetrics-plist/m4pro-gpu-only-5samples-nul.xml"), 7);
    assert_int_equal(outcome->status, 0);
    assert_int_equal(range_length(run_extent(outcome->run)), 25052688415);
    assert_true(isnan(readings_system(outcome->run->readings, RANGE_ALL).watts));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throttling_power_and_heat_are_read),
        cmocka_unit_test(a_core_at_0_mhz_and_nan_percent_takes_its_clusters_clock),
        cmocka_unit_test(a_stream_reads_alike_however_it_is_cut),
        cmocka_unit_test(a_stream_that_is_cut_short_keeps_its_whole_intervals),
        cmocka_unit_test(bad_input_is_refused_with_the_reason),
        cmocka_unit_test(entities_are_text),
        cmocka_unit_test(real_apple_silicon_is_read),
        cmocka_unit_test(a_real_intel_mac_is_read),
        cmocka_unit_test(real_files_without_clocks_make_none_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
