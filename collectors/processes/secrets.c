#include "collectors/processes/secrets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

#define BLANKS " \t\n"

/* Tools that take a password after a letter. Each matches the start of a program's name. */
static const struct {
    const char *program, *letters;
} tools[] = {
    {"security", "pPkw"}, {"sshpass", "p"},    {"mysql", "p"},    {"mariadb", "p"},
    {"mongo", "p"},       {"docker", "p"},     {"podman", "p"},   {"altool", "p"},
    {"curl", "uUb"},      {"zip", "P"},        {"unzip", "P"},    {"7z", "p"},
    {"redis-cli", "a"},   {"ldap", "w"},       {"openssl", "kK"}, {"twine", "p"},
    {"sqlcmd", "P"},      {"iTMSTransp", "p"},
};

struct masker {
    struct buffer *out;
    const char *letters; /* of the last such tool that the command has named */
    bool awaits_value;   /* the next word is a secret */
};

static bool is_secret_name(const char *name, size_t length)
{
    static const char *const parts[] = {"token", "key",    "pass",   "pwd",     "secret",   "auth",
                                        "cred",  "cookie", "bearer", "session", "signature"};
    char *copy = xstrndup(name, length);
    bool is_secret = strcmp(copy, "--user") == 0 || strcmp(copy, "--proxy-user") == 0 ||
                     strcmp(copy, "sig") == 0;
    for (size_t i = 0; i < COUNT_OF(parts) && !is_secret; i++)
        is_secret = text_contains(copy, parts[i]);
    free(copy);
    return is_secret;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

/* Whether `at` is the sign in `token=`, `Authorization:` or `"password":`. */
static bool ends_secret_name(const char *word, const char *at)
{
    if (*at != '=' && *at != ':')
        return false;
    const char *end = at > word && (at[-1] == '"' || at[-1] == '\'') ? at - 1 : at, *start = end;
    while (start > word && is_in_name(start[-1]))
        start--;
    return is_secret_name(start, (size_t)(end - start));
}

/* A password may hold an '@' of its own, and a careless one a '/'. */
static size_t user_part_length(const char *authority, const char *end)
{
    size_t length = 0;
    bool may_be_password = false;
    for (const char *at = authority; at < end && !strchr(BLANKS, *at); at++) {
        if (*at == '/' && (length || !may_be_password))
            break;
        may_be_password |= *at == ':';
        if (*at == '@')
            length = (size_t)(at - authority);
    }
    return length;
}

/* Returns whether it masked the word's end, as the value of something in it. */
static bool add_masking_values(struct buffer *out, const char *word, const char *end)
{
    for (const char *at = word; at < end; at++) {
        if (end - at > 3 && memcmp(at, "://", 3) == 0) {
            size_t length = user_part_length(at + 3, end);
            buffer_add_text(out, length ? "://" SECRET_MASK : "://");
            at += 2 + length;
            continue;
        }
        buffer_add(out, at, 1);
        if (ends_secret_name(word, at)) {
            buffer_add_text(out, SECRET_MASK);
            return true;
        }
    }
    return false;
}

static void notice_tool(struct masker *masker, const char *word, const char *end)
{
    const char *name = end;
    while (name > word && name[-1] != '/')
        name--;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_starts_with(name, tools[i].program) && !memchr(name, '.', (size_t)(end - name)))
            masker->letters = tools[i].letters;
}

/* Returns true if the rest of the argument is a header's value, and so must go too. */
static bool add_word(struct masker *masker, const char *word, const char *end)
{
    size_t length = (size_t)(end - word);
    bool is_short = length >= 2 && word[0] == '-' && strchr(masker->letters, word[1]);
    bool is_value = masker->awaits_value && !text_starts_with(word, "--");
    masker->awaits_value = false;
    if (is_value || (is_short && length > 2 && !is_secret_name(word, length))) {
        buffer_add(masker->out, word, is_value ? 0 : 2);
        buffer_add_text(masker->out, SECRET_MASK);
        return false;
    }
    if (add_masking_values(masker->out, word, end))
        return end[-1] == ':' || end[-1] == '=';
    notice_tool(masker, word, end);
    masker->awaits_value = is_short || (word[0] == '-' && !memchr(word, '/', length) &&
                                        !memchr(word, '=', length) && is_secret_name(word, length));
    return false;
}

/* As a shell would end it. */
static const char *end_of_word(const char *at)
{
    for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return at;
}

/* An option is one word whatever its blanks, and so is a secret. Anything else may be a script. */
static void add_argument(struct masker *masker, const char *at, bool is_script)
{
    const char *first_end = end_of_word(at);
    const char *sign = memchr(at, '=', (size_t)(first_end - at));
    if (masker->awaits_value || (!is_script && sign && ends_secret_name(at, sign))) {
        add_word(masker, at, at + strlen(at));
        return;
    }
    while (*at) {
        size_t blanks = strspn(at, BLANKS);
        buffer_add(masker->out, at, blanks);
        at += blanks;
        const char *end = end_of_word(at);
        if (end > at && add_word(masker, at, end))
            return;
        at = end;
    }
}

void secrets_mask(const struct buffer *arguments, struct buffer *out)
{
    struct masker masker = {.out = out, .letters = ""};
    const char *previous = "";
    for (size_t at = 0; at < arguments->size; at += strlen(arguments->data + at) + 1) {
        add_argument(&masker, arguments->data + at, strcmp(previous, "-c") == 0);
        buffer_add(out, "", 1);
        previous = arguments->data + at;
    }
}
