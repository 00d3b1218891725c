/* A trace's start date, brought onto our clock. */
#include <stdlib.h>

#include "collectors/xctrace/anchor.h"
#include "tests/unit/support/xctrace_rig.h"

#define STARTED_NS (1000 * NS_PER_S)
#define JUNE_4_AT_14_00_40 (1780581640 * NS_PER_S)

/* Ten seconds, during which the wall clock gains `jump_ns` on ours. */
static struct lifetime lifetime_from(int64_t wall_ns, int64_t jump_ns)
{
    return (struct lifetime){
        .start = {STARTED_NS, wall_ns},
        .end = {STARTED_NS + 10 * NS_PER_S, wall_ns + 10 * NS_PER_S + jump_ns},
    };
}

static struct anchor anchor_in(const struct rig *rig, struct buffer toc, struct lifetime lifetime)
{
    char *path = xasprintf("%s/toc.xml", rig->folder);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(toc.data, file);
    fclose(file);
    struct anchor anchor;
    assert_int_equal(anchor_read(&anchor, path, lifetime), 0);
    buffer_release(&toc);
    free(path);
    return anchor;
}

static struct anchor anchor_at(const struct rig *rig, const char *date, int64_t jump_ns)
{
    struct buffer toc = {0};
    buffer_printf(&toc,
                  "<trace-toc><run number='1'><info><summary><start-date>%s</start-date>"
                  "<duration>3.5</duration></summary></info></run></trace-toc>",
                  date);
    return anchor_in(rig, toc, lifetime_from(JUNE_4_AT_14_00_40, jump_ns));
}

static void every_zone_gives_the_same_moment(void **state)
{
    static const char *const dates[] = {"2026-06-04T14:00:42.089Z", "2026-06-04T10:30:42.089-03:30",
                                        "2026-06-05T02:45:42.089+12:45"};
    for (size_t i = 0; i < COUNT_OF(dates); i++) {
        struct anchor anchor = anchor_at(*state, dates[i], 0);
        assert_int_equal(anchor.trace.start_ns, STARTED_NS + 2089 * NS_PER_MS);
        assert_int_equal(range_length(anchor.trace), 3500 * NS_PER_MS);
        assert_int_equal(anchor.error_ns, 2 * NS_PER_MS);
    }
}

static void a_date_that_is_vague_or_of_another_time_is_no_anchor(void **state)
{
    static const char *const dates[] = {"",
                                        "2026-06-04T14:00:42Z",
                                        "2026-06-04T14:00:42.089",
                                        "2026-06-04T14:00:39.000Z",
                                        "2026-06-04T14:00:51.000Z",
                                        "9999-06-04T14:00:42.089Z"};
    for (size_t i = 0; i < COUNT_OF(dates); i++)
        assert_int_equal(range_length(anchor_at(*state, dates[i], 0).trace), 0);
}

static void a_jump_of_the_wall_clock_adds_to_the_error(void **state)
{
    const char *date = "2026-06-04T14:00:42.089Z";
    assert_int_equal(anchor_at(*state, date, -80 * NS_PER_MS).error_ns, 82 * NS_PER_MS);
    assert_int_equal(range_length(anchor_at(*state, date, 60 * NS_PER_S).trace), 0);
}

static void real_tables_of_contents_are_read(void **state)
{
    struct lifetime lifetime = lifetime_from(JUNE_4_AT_14_00_40, 0);
    struct anchor anchor = anchor_in(*state, read_corpus("xctrace/axiom-toc-x26.5.xml"), lifetime);
    assert_int_equal(anchor.trace.start_ns, STARTED_NS + 915 * NS_PER_MS);
    assert_int_equal(range_length(anchor.trace), 3450364 * NS_PER_US);
    anchor = anchor_in(*state, read_corpus("xctrace/automobile-toc-empty.xml"), lifetime);
    assert_int_equal(range_length(anchor.trace), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(every_zone_gives_the_same_moment),
        RIGGED(a_date_that_is_vague_or_of_another_time_is_no_anchor),
        RIGGED(a_jump_of_the_wall_clock_adds_to_the_error),
        RIGGED(real_tables_of_contents_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
