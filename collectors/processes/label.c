#include "collectors/processes/label.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/processes/secrets.h"
#include "core/base/text.h"

enum {
    LONGEST_WORD = 64,
};

/* Each list has its words between spaces. */
static const char naming_options[] = " --crate-name -primary-file -main-file-name ";
static const char grouping_options[] = " -module-name -scheme -target -C -m ";
static const char options_with_other_files[] = " -o -MF -MT -MQ -include -dumpbase -plugin ";
static const char source_endings[] =
    " c cc cpp cxx c++ C m mm swift rs go s S asm zig metal cu f90 "
    "java kt scala cs hs ml py rb pl js mjs cjs ts sh lua php ";
static const char data_endings[] =
    " jar json xml yaml yml toml txt csv log md html sql gz xz zst bz2 "
    "tar zip png jpg mp4 mov pdf a app xctest xcassets storyboard xib ";
static const char linkers[] = " ld ld64 lld collect2 mold libtool lipo as link ";
static const char drivers[] = " cc c++ gcc g++ clang clang++ swiftc ";
static const char tools_with_groups[] = " swiftc swift-frontend swift-driver xcodebuild make gmake "
                                        "ninja python python3 Python ";
static const char tools_with_verbs[] = " git cargo go swift npm yarn brew pod bazel gradle docker ";

static bool is_listed(const char *list, const char *word, size_t length)
{
    char spaced[LONGEST_WORD + 3];
    snprintf(spaced, sizeof spaced, " %.*s ", (int)length, word);
    return length > 0 && length <= LONGEST_WORD && !memchr(word, ' ', length) &&
           strstr(list, spaced);
}

static bool is_one_of(const char *list, const char *word)
{
    return is_listed(list, word, strlen(word));
}

/* "x86_64-linux-gnu-gcc-12" is gcc, "ld.lld" is ld, and "python3.12" is python3. */
static bool is_tool(const char *list, const char *program)
{
    bool is_found = is_one_of(list, program);
    for (const char *part = program; *part && !is_found; part += *part != '\0') {
        size_t length = strcspn(part, "-.");
        is_found = is_listed(list, part, length);
        part += length;
    }
    return is_found;
}

/* The last part of a path; NULL for what could be something else, such as a script or a URL. */
static const char *plain_name(const char *argument)
{
    const char *name = text_base_name(argument);
    bool is_plain = *name && *argument != '-' && strlen(name) <= LONGEST_WORD &&
                    !strpbrk(argument, "=:;*\"'$|&<>\n") && !strstr(argument, " -");
    return is_plain ? name : NULL;
}

static const char *next_of(const char *argument)
{
    return argument + strlen(argument) + 1;
}

static const char *find_value(const char *first, const char *end, const char *options)
{
    for (const char *at = first; at < end && next_of(at) < end; at = next_of(at))
        if (is_one_of(options, at) && plain_name(next_of(at)))
            return plain_name(next_of(at));
    return NULL;
}

/* After -c, a shell has its script. */
static const char *find_file(const char *first, const char *end, const char *endings)
{
    const char *previous = "";
    for (const char *at = first; at < end; previous = at, at = next_of(at)) {
        const char *name = plain_name(at), *dot = name ? strrchr(name, '.') : NULL;
        bool is_script = strcmp(previous, "-c") == 0 && strchr(at, ' ') && *at != '/';
        if (dot && is_one_of(endings, dot + 1) && !is_script &&
            !is_one_of(options_with_other_files, previous))
            return name;
    }
    return NULL;
}

static const char *find_verb(const char *first, const char *end)
{
    bool is_verb = first < end && *first != '-' && strlen(first) <= LONGEST_WORD / 4 &&
                   !first[strspn(first, "abcdefghijklmnopqrstuvwxyz-")];
    return is_verb && *first ? first : NULL;
}

static const char *find_subject(const char *program, const char *first, const char *end)
{
    const char *subject = find_value(first, end, naming_options);
    if (!subject && is_tool(linkers, program))
        subject = find_value(first, end, " -o -output ");
    if (!subject && strcmp(program, "compile") == 0) /* Go's */
        subject = find_value(first, end, " -p ");
    if (!subject && is_tool(tools_with_groups, program))
        subject = find_value(
            first, end, text_starts_with(program, "swift") ? " -module-name " : grouping_options);
    if (!subject)
        subject = find_file(first, end, source_endings);
    if (!subject && is_tool(drivers, program))
        subject = find_value(first, end, " -o ");
    if (!subject && is_one_of(tools_with_verbs, program))
        subject = find_verb(first, end);
    return subject ? subject : find_file(first, end, data_endings);
}

/* A server may have written its status over its arguments. */
static char *label_of(const char *name, const struct buffer *arguments)
{
    const char *program = plain_name(arguments->data);
    if (!program || (strchr(program, ' ') && !text_starts_with(program, name)))
        program = name;
    const char *subject =
        find_subject(program, next_of(arguments->data), arguments->data + arguments->size);
    return subject ? xasprintf("%s %s", program, subject) : xstrdup(program);
}

static char *joined(struct buffer *arguments)
{
    size_t length = arguments->size - 1;
    for (size_t i = 0; i < length; i++)
        if (!arguments->data[i])
            arguments->data[i] = ' ';
    if (length <= COMMAND_LIMIT)
        return xstrdup(arguments->data);
    return xasprintf("%.*s...", COMMAND_LIMIT, arguments->data);
}

struct command_text command_text_of(const char *name, const struct buffer *arguments)
{
    struct buffer masked = {0};
    struct command_text text = {0};
    secrets_mask(arguments, &masked);
    if (masked.size) {
        text.label = label_of(name, &masked);
        text.command = joined(&masked);
    }
    buffer_release(&masked);
    return text;
}
