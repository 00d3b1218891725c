#include <stdlib.h>
#include <string.h>

#include "collectors/processes/label.h"
#include "tests/unit/support/support.h"

/* `line` has a bar after each argument but the last. */
static struct command_text text_of(const char *line)
{
    struct buffer arguments = {0};
    buffer_add(&arguments, line, strlen(line) + 1);
    for (size_t i = 0; i < arguments.size; i++)
        if (arguments.data[i] == '|')
            arguments.data[i] = '\0';
    struct command_text text = command_text_of("server", &arguments);
    buffer_release(&arguments);
    return text;
}

static void a_label_tells_siblings_apart(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/usr/bin/clang|-O2|-MF|dep.c|-c|src/parser.c|-o|parser.o", "clang parser.c"},
        {"clang|-cc1|-main-file-name|lexer.c|-include|other.c", "clang lexer.c"},
        {"rustc|--crate-name|serde|--edition=2018|src/lib.rs", "rustc serde"},
        {"swift-frontend|-c|A.swift|-primary-file|/x/View.swift", "swift-frontend View.swift"},
        {"swift-frontend|-emit-module|A.swift|-module-name|Kit", "swift-frontend Kit"},
        {"ld|-arch|arm64|a.o|-o|/build/App", "ld App"},
        {"compile|-o|x.a|-p|net/http|a.go", "compile http"},
        {"python3.12|-m|pytest", "python3.12 pytest"},
        {"git|fetch|https://u:hunter2@host/x.git", "git fetch"},
        {"sh|-c|login hunter2 && run a.sh", "sh"},
        {"login|hunter2", "login"},
        {"tool|--key|hunter2.json", "tool"},
        {"nginx: worker hunter2", "server"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct command_text text = text_of(cases[i][0]);
        assert_string_equal(text.label, cases[i][1]);
        free(text.label);
        free(text.command);
    }
}

static void secrets_are_masked_and_the_rest_is_not(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a|--token=hunter2|-v", "a --token=*** -v"},
        {"a|--api-key|hunter 2|b.c", "a --api-key *** b.c"},
        {"a|-password|-hunter2", "a -password ***"},
        {"a|--password|--verbose", "a --password --verbose"},
        {"cc|-DAPI_KEY=\"hunter 2\"|-O2", "cc -DAPI_KEY=*** -O2"},
        {"env|GITHUB_TOKEN=hunter2|make", "env GITHUB_TOKEN=*** make"},
        {"git|https://me:hun@ter2@host/x", "git https://***@host/x"},
        {"git|https://hunter2@host/x@y", "git https://***@host/x@y"},
        {"get|https://host/?a=1&token=hunter2", "get https://host/?a=1&token=***"},
        {"curl|-H|Authorization: Bearer hunter2|-u|me:hunter2", "curl -H Authorization:*** -u ***"},
        {"mysql|-phunter2|db", "mysql -p*** db"},
        {"security|unlock-keychain|-p|hunter2", "security unlock-keychain -p ***"},
        {"sh|-c|up --secret 'hunter 2' && ls", "sh -c up --secret *** && ls"},
        {"mkdir|-p|keys/monkey.c", "mkdir -p keys/monkey.c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct command_text text = text_of(cases[i][0]);
        assert_string_equal(text.command, cases[i][1]);
        free(text.label);
        free(text.command);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_tells_siblings_apart),
        cmocka_unit_test(secrets_are_masked_and_the_rest_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
