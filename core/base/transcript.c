#include "core/base/transcript.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum {
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    TAB_STOP = 8,
};

static bool is_printable(char byte)
{
    return (unsigned char)byte >= ' ' && byte != DELETE;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* `at` follows an escape byte. The sequences are those of ECMA-48; none outlasts its line. */
static const char *skip_sequence(const char *at, const char *end)
{
    if (at < end && *at && strchr("]PX^_", *at)) {
        while (at < end && *at != '\a' && *at != ESCAPE)
            at++;
        return at;
    }
    char first_final = '0';
    if (at < end && *at == '[') {
        first_final = '@';
        at++;
    }
    while (at < end && *at >= ' ' && *at < first_final)
        at++;
    return at < end && *at >= first_final && *at < DELETE ? at + 1 : at;
}

struct line_writer {
    struct buffer *text;
    size_t start;
    size_t column;
    bool has_returned;
};

static void write_text(struct line_writer *line, const char *text, size_t size)
{
    if (line->has_returned)
        line->text->size = line->start;
    line->has_returned = false;
    buffer_add(line->text, text, size);
    for (size_t i = 0; i < size; i++)
        line->column += !continues_character(text[i]);
}

static void erase_character(struct line_writer *line)
{
    if (!line->column)
        return;
    line->column--;
    while (continues_character(line->text->data[--line->text->size]))
        continue;
}

static void add_plain_line(struct buffer *text, const char *at, const char *end)
{
    struct line_writer line = {.text = text, .start = text->size};
    while (at < end) {
        const char *first = at++;
        if (is_printable(*first)) {
            while (at < end && is_printable(*at))
                at++;
            write_text(&line, first, (size_t)(at - first));
        } else if (*first == '\t') {
            write_text(&line, "        ", TAB_STOP - line.column % TAB_STOP);
        } else if (*first == '\b') {
            erase_character(&line);
        } else if (*first == '\r') {
            line.has_returned = true;
            line.column = 0;
        } else if (*first == ESCAPE) {
            at = skip_sequence(at, end);
        }
    }
    buffer_add(text, "", 1);
}

void transcript_read(struct transcript *transcript, const struct buffer *bytes, const char *search)
{
    transcript->text.size = 0;
    transcript->count = 0;
    const char *at = buffer_text(bytes);
    const char *end = at + bytes->size;
    for (size_t number = 0; at < end; number++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t offset = transcript->text.size;
        add_plain_line(&transcript->text, at, newline ? newline : end);
        at = newline ? newline + 1 : end;
        if (!text_contains(transcript->text.data + offset, search)) {
            transcript->text.size = offset;
            continue;
        }
        transcript->lines = xreserve(transcript->lines, &transcript->capacity,
                                     transcript->count + 1, sizeof *transcript->lines);
        transcript->lines[transcript->count++] = (struct transcript_line){number, offset};
    }
}

const char *transcript_text(const struct transcript *transcript, size_t line)
{
    return transcript->text.data + transcript->lines[line].offset;
}

size_t transcript_find(const struct transcript *transcript, size_t number)
{
    size_t line = 0;
    while (line < transcript->count && transcript->lines[line].number < number)
        line++;
    return line;
}

void transcript_release(struct transcript *transcript)
{
    buffer_release(&transcript->text);
    free(transcript->lines);
    *transcript = (struct transcript){0};
}
