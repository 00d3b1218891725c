/* Lines of `log stream`. tests/cli/test_hitches.py serves the real ones through a stand-in. */
#include <inttypes.h>
#include <string.h>

#include "collectors/log/stream.h"
#include "tests/unit/support/support.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static bool is_watched(void *context, int32_t pid)
{
    (void)context;
    return pid == 7;
}

/* The log's clock counts milliseconds here. */
static const char *decode(struct buffer text, size_t step, int64_t slept_ms)
{
    static struct buffer said;
    struct log_stream stream = {.clock = {{NS_PER_MS, 1}, slept_ms * NS_PER_MS},
                                .is_watched = is_watched};
    struct batch *batch = batch_new();
    log_stream_init(&stream, 0);
    for (size_t at = 0; at < text.size; at += step)
        log_stream_add(&stream, text.data + at, text.size - at < step ? text.size - at : step,
                       NS_PER_MS, batch);
    log_stream_flush(&stream, NS_PER_S, true, batch);
    buffer_release(&said);
    for (const struct event *event = batch->events; event < batch->events + batch->event_count;
         event++) {
        if (event->kind == EVENT_MARKER)
            buffer_printf(&said, "%s %" PRId64 "+%" PRId64 " x%u; ",
                          event->marker.label ? event->marker.label : "hitch",
                          event->time_ns / NS_PER_MS, event->duration_ns / NS_PER_MS,
                          event->marker.frames);
        if (event->kind == EVENT_FACT && event->fact.text)
            buffer_printf(&said, "from %s; ", event->fact.text);
        if (event->kind == EVENT_NOTICE)
            buffer_add_text(&said, "notice; ");
    }
    batch_free(batch);
    log_stream_release(&stream);
    buffer_release(&text);
    return buffer_text(&said);
}

static void add_line(struct buffer *text, const char *type, const char *id, int ms)
{
    buffer_printf(
        text,
        "{\"eventMessage\":\"\\\"signpostID\\\":5\",\"signpostID\" : "
        "%s,\"eventType\":\"signpostEvent\","
        "\"signpostType\":\"%s\",\"signpostName\":\"load\",\"subsystem\":\"app\",\"category\":null,"
        "\"processID\":7,\"machTimestamp\":%d}\r\n",
        id, type, ms);
}

TEST(the_fixture_reads_the_same_however_it_is_cut)
{
    for (size_t step = 1; step < 10000; step *= 7)
        assert_string_equal(
            decode(read_fixture("frames/log.ndjson"), step, 9000),
            "hitch 108+42 x6; load/save 200+30 x0; hitch 416+24 x3; from window-server; ");
}

TEST(ids_that_a_double_cannot_tell_apart_are_two)
{
    struct buffer text = {0};
    add_line(&text, "begin", "17216892719917625070", 100);
    add_line(&text, "begin", "17216892719917625071", 110);
    add_line(&text, "end", "17216892719917625070", 130);
    add_line(&text, "end", "17216892719917625071", 170);
    assert_string_equal(decode(text, 4096, 0), "load 100+30 x0; load 110+60 x0; ");
}

TEST(a_dropped_line_makes_no_interval)
{
    struct buffer text = {0};
    add_line(&text, "end", "1", 90);
    add_line(&text, "begin", "1", 100);
    add_line(&text, "begin", "1", 200);
    add_line(&text, "end", "1", 210);
    add_line(&text, "begin", "1", 300);
    buffer_add_text(&text, "{\"eventType\":\"lossEvent\"}\n");
    add_line(&text, "end", "1", 900);
    assert_string_equal(decode(text, 4096, 0), "load 200+10 x0; notice; ");
}

TEST(a_line_past_the_limit_is_left_out_and_claims_nothing)
{
    struct buffer text = {0};
    buffer_printf(&text, "%*s", LOG_LINE_LIMIT, "");
    add_line(&text, "event", "1", 100);
    add_line(&text, "event", "1", 200);
    assert_string_equal(decode(text, 4096, 0), "load 200+0 x0; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fixture_reads_the_same_however_it_is_cut),
        cmocka_unit_test(ids_that_a_double_cannot_tell_apart_are_two),
        cmocka_unit_test(a_dropped_line_makes_no_interval),
        cmocka_unit_test(a_line_past_the_limit_is_left_out_and_claims_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
