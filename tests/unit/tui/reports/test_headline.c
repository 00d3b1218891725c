#include <string.h>

#include "tests/unit/support/folded.h"
#include "tui/reports/headline.h"

static void assert_advice(const char *folded, const char *advice)
{
    struct run *run = run_from_folded(folded);
    struct profile *profile = run_totals(run);
    struct phrases phrases = {0};
    headline_add_caveats(&phrases, run, &(struct time_selection){.mode = TIME_WHOLE}, profile);
    assert_int_equal(phrases.count, 1);
    assert_string_equal(phrases.items[0].text, advice);
    profile_free(profile);
    run_free(run);
}

static void the_advice_for_broken_stacks_is_for_the_program_that_breaks_them(void **state)
{
    (void)state;
    assert_advice(
        "rustc!std::rt::lang_start;rustc!parse 500, [broken stack];cc1!fold;libc!free 500",
        "50% of stacks broken: build with -fno-omit-frame-pointer");
    assert_advice("[broken stack];cc1!fold 100, [broken stack];rustc!core::fmt::write 400",
                  "100% of stacks broken: build with -C force-frame-pointers=yes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_advice_for_broken_stacks_is_for_the_program_that_breaks_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
