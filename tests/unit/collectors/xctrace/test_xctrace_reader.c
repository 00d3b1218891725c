#include "collectors/readers.h"
#include "tests/unit/support/transcript.h"

#define SAMPLES "<trace-query-result><node><schema name='time-profile'/>"
#define END "</node></trace-query-result>"
#define ROW "<row><sample-time>1</sample-time><weight>1000000</weight>"

static void expect(struct buffer input, const char *part)
{
    transcript_expect(&xctrace_reader, input, part);
}

static void expect_text(const char *input, const char *part)
{
    expect(repeated(input, "", 0, ""), part);
}

static void every_table_of_a_document_is_read(void **state)
{
    (void)state;
#define VIEWER "<Viewer 0a1b2c3d00004000800000000000abcd owner 0 +"
#define BLEND                                                                             \
    "+0 sample 1000000 cpu 4P Viewer (beta)/4211 Main Thread/31 main: blend(Tile<float> " \
    "const&) " VIEWER "4010> /src/tiles & más.cpp:42 main " VIEWER "3f1f>\n"
    struct buffer out = transcript_of(&xctrace_reader, read_fixture("xctrace/viewer.xml"), 1 << 16);
    assert_string_equal(
        buffer_text(&out),
        "0+0 fact xctrace 0\n0+0 fact - 0\n0+0 fact - 1\n0+0 fact - 1000\n"
        "500000" BLEND "501000" BLEND "502000" BLEND
        "503000+0 sample 1000000 cpu 0E Viewer (beta)/4211 decoder/32: _platform_memmove "
        "<libsystem_platform.dylib 11111111222233334444555555555555 owner 1 +1234> main " VIEWER
        "3f1f>\n"
        "0+0 fact - 1\n"
        "504000+1000 blocked page fault sample 1000000 cpu -1? Viewer (beta)/4211 decoder/32: "
        "_platform_memmove "
        "<libsystem_platform.dylib 11111111222233334444555555555555 owner 1 +1234> main " VIEWER
        "3f1f>\n"
        "505000+0 sample 1000000 cpu 3? WindowServer/150 compositor/33:\n"
        "530000+33333 hitch 4211/0 frames 2 lead 33333 Potentially expensive app update(s)\n"
        "500000+260000 hang 4211/31 frames 0 lead 0 Microhang\n"
        "520000+0 signpost 4211/31 frames 0 lead 0 Tap\n"
        "510000+90000 signpost 4211/31 frames 0 lead 0 Load: page 7\n"
        "0+800000 thermal 3\n"
        "500000+6000 covered\n0+0 fact hitches 0\n0+800000 frames -1\n");
    buffer_release(&out);
}

static void the_cut_of_the_input_does_not_matter(void **state)
{
    (void)state;
    transcript_expect_any_steps(&xctrace_reader, read_fixture, "xctrace/viewer.xml");
}

static void nor_does_it_in_real_exports(void **state)
{
    (void)state;
    transcript_expect_any_steps(&xctrace_reader, read_corpus, "xctrace/jmh-time-profile-x12.5.xml");
    transcript_expect_any_steps(&xctrace_reader, read_corpus,
                                "xctrace/pyroclast-cpu-profile-x27.xml");
    transcript_expect_any_steps(&xctrace_reader, read_corpus, "xctrace/xct2cli-time-sample.xml");
}

static void old_stacks_name_only_their_leaf(void **state)
{
    (void)state;
    expect_text(SAMPLES ROW "<backtrace fmt='read ← (2 other frames)'><text-addresses>16 "
                            "32</text-addresses><text-addresses>48 0</text-addresses></backtrace>"
                            "</row>" END,
                ": read 0x20 0x30\n");
}

static void raw_stacks_put_the_kernel_and_the_pc_first(void **state)
{
    (void)state;
    expect_text("<trace-query-result><node><row><sample-time>1</sample-time><kperf-bt>"
                "<text-address>18446741874803637000</text-address></kperf-bt><kperf-bt "
                "fmt='PC:0x10, 2 frames'><text-addresses>32 0</text-addresses><text-address>16"
                "</text-address></kperf-bt><time-sample-kind>0</time-sample-kind></row>" END,
                ": [kernel] <kernel - owner 2 +ffffffffffffffff> 0x10 0x20\n");
}

static void a_summary_states_its_own_period_and_lead(void **state)
{
    (void)state;
    expect(repeated("<trace-query-result><node><row><start-time>90000000</start-time><duration>"
                    "25000000</duration><uint32>7</uint32><event-time>70000000</event-time>"
                    "<event-time>115000000</event-time>",
                    "<sentinel/>", 8, "<uint32>8333333</uint32><string>Commit</string></row>" END),
           "fact - 8333333\n90000+25000 hitch -1/0 frames 3 lead 20000 Commit\n");
}

static void an_empty_hitch_table_means_that_no_frame_was_late(void **state)
{
    (void)state;
    expect_text("<trace-query-result><node><schema name='hitches'/></node><node>" ROW "</row>" END,
                "fact hitches 0\n0+1000 frames -1\n");
}

static void paired_signposts_are_ranges_too(void **state)
{
    (void)state;
    expect_text("<trace-query-result><node><schema name='OSSignpostIntervals'/><row><start-time>"
                "2000</start-time><duration>5000</duration><signpost-name>Open</signpost-name>"
                "</row>" END,
                "2+5 signpost -1/0 frames 0 lead 0 Open\n");
}

static void points_of_interest_are_read_with_or_without_their_schema(void **state)
{
    (void)state;
#define POINT(name)                                                                     \
    "<row><event-time>2000</event-time><sentinel/><sentinel/><subsystem>com.apple.Maps" \
    "</subsystem>" name "<os-log-metadata fmt='tile 7'/></row>"
    expect_text("<trace-query-result><node><schema name='PointsOfInterestEvents'/>" POINT(
                    "<signpost-name>Zoom</signpost-name>") END,
                "2+0 signpost -1/0 frames 0 lead 0 Zoom: tile 7\n");
    expect_text(SAMPLES "</node><node>" POINT("<string>Zoom</string>") END, "Zoom: tile 7\n");
}

static void take_states(void *context, struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_STATE)
            buffer_printf(context, "%d/%d ", event->sample.state->state,
                          event->sample.state->wait_class);
        else if (event->kind == EVENT_SAMPLE)
            buffer_add_text(context, "cpu ");
    }
}

static void each_sample_keeps_its_state(void **state)
{
    (void)state;
#define IN(state, leaf)                                                            \
    ROW "<thread-state>" state "</thread-state><backtrace><frame name='" leaf "'>" \
        "<binary name='libsystem_kernel.dylib'/></frame></backtrace></row>"
    struct buffer input =
        repeated(SAMPLES IN("Running", "read") IN("Blocked", "read")
                     IN("Blocked", "__psynch_mutexwait") IN("Preempted", "read") END,
                 "", 0, "");
    struct buffer found = {0}, wanted = {0};
    struct error error;
    assert_int_equal(read_in_steps(&xctrace_reader, &input, 1 << 16, take_states, &found, &error),
                     0);
    buffer_printf(&wanted, "cpu %d/%d %d/%d %d/%d ", STATE_BLOCKED, WAIT_IO, STATE_BLOCKED,
                  WAIT_LOCK, STATE_RUNNABLE, WAIT_RUNNABLE);
    assert_string_equal(buffer_text(&found), buffer_text(&wanted));
    buffer_release(&input);
    buffer_release(&found);
    buffer_release(&wanted);
}

static void a_second_table_of_samples_is_not_added_to_the_first(void **state)
{
    (void)state;
    expect_text(SAMPLES ROW "</row></node><node>" ROW "</row>" END,
                "only the first is shown\n0+1000 covered\n");
}

static void what_holds_nothing_says_why(void **state)
{
    (void)state;
    expect_text("<trace-toc><run/></trace-toc>", "xctrace export --input FILE.trace");
    expect_text("<trace-query-result/>", "holds no table");
    expect_text(SAMPLES END, "its table \"time-profile\" is empty");
    expect_text("<trace-query-result><node><schema name='cpu-state'/>" ROW "</row>" END,
                "the table \"cpu-state\", which has no samples");
    expect_text(SAMPLES ROW "<thread fmt='idle 0x1'><pid>0</pid></thread></row>" END, "only idle");
}

static void damage_is_named(void **state)
{
    (void)state;
    expect_text(SAMPLES ROW "</row>" ROW, "is cut off after 1 rows");
    expect_text(SAMPLES "\n" ROW "<backtrace ref='9'/>", "line 2: <backtrace ref=\"9\"> refers");
    expect_text(SAMPLES ROW "<tid id='1'>1</tid><backtrace ref='1'/>", "no earlier row defines");
    expect_text(SAMPLES ROW "<backtrace id='1'><backtrace ref='1'/>", "no earlier row defines");
    expect_text(SAMPLES ROW "<core>four</core>", "\"four\" stands where a number belongs");
    expect_text(SAMPLES ROW "</node>" END, "not well-formed XML");
    expect_text("<!DOCTYPE a [<!ENTITY b SYSTEM 'c'>]>" SAMPLES END, "it has a DOCTYPE");
}

static void input_past_a_limit_is_refused(void **state)
{
    (void)state;
    expect_text(SAMPLES ROW "<tid id='4000000000'>1</tid>", "skips more than 1048576");
    expect_text(SAMPLES "<row><weight>281474976710656</weight></row>", "2^48 or more");
    expect(repeated(SAMPLES ROW, "<a>", 40, ""), "nested more than 32 deep");
    expect(repeated(SAMPLES, "<a>", 70, ""), "nested more than 64 deep");
    expect(repeated(SAMPLES ROW "<string>", "x", NAME_LENGTH_LIMIT + 1, "</string>"), "is longer");
    expect(repeated(SAMPLES ROW "<frame name='", "x", NAME_LENGTH_LIMIT + 1, "'/>"), "is longer");
    expect(repeated(SAMPLES ROW "<frame name='", "x", 1 << 20, ""), "is longer");
    expect(repeated(SAMPLES ROW "<backtrace>", "<frame/>", STACK_DEPTH_LIMIT + 1, "</backtrace>"),
           "more than 4096 frames deep");

    struct buffer piece =
        repeated(SAMPLES ROW "<text-addresses id='1'>", "7 ", 4000, "</text-addresses>");
    expect(repeated(piece.data, "<backtrace><text-addresses ref='1'/></backtrace>", 2000, ""),
           "far more stack frames");
    buffer_release(&piece);
}

static void input_at_a_limit_is_read(void **state)
{
    (void)state;
    expect(repeated(SAMPLES ROW "<backtrace>", "<frame name='f'/>", STACK_DEPTH_LIMIT,
                    "</backtrace></row>" END),
           "f f\n0+1000 covered");
    expect(repeated(SAMPLES ROW "<backtrace><frame name='", "x", NAME_LENGTH_LIMIT,
                    "'/></backtrace></row>" END),
           "xx\n0+1000 covered");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_of_a_document_is_read),
        cmocka_unit_test(the_cut_of_the_input_does_not_matter),
        cmocka_unit_test(nor_does_it_in_real_exports),
        cmocka_unit_test(old_stacks_name_only_their_leaf),
        cmocka_unit_test(raw_stacks_put_the_kernel_and_the_pc_first),
        cmocka_unit_test(a_summary_states_its_own_period_and_lead),
        cmocka_unit_test(an_empty_hitch_table_means_that_no_frame_was_late),
        cmocka_unit_test(paired_signposts_are_ranges_too),
        cmocka_unit_test(points_of_interest_are_read_with_or_without_their_schema),
        cmocka_unit_test(each_sample_keeps_its_state),
        cmocka_unit_test(a_second_table_of_samples_is_not_added_to_the_first),
        cmocka_unit_test(what_holds_nothing_says_why),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(input_past_a_limit_is_refused),
        cmocka_unit_test(input_at_a_limit_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
