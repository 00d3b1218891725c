#include "collectors/sample/line_reader.h"

#include "core/events/event.h"

enum {
    LINE_LIMIT = NAME_LENGTH_LIMIT + 4 * STACK_DEPTH_LIMIT,
};

static int end_line(struct line_reader *reader, struct error *error)
{
    struct buffer *line = &reader->line;
    buffer_add(line, "", 0);
    while (line->size && (line->data[line->size - 1] == ' ' || line->data[line->size - 1] == '\t'))
        line->data[--line->size] = '\0';
    line->size = 0;
    if (reader->take(reader->context, line->data, error) < 0)
        return -1;
    reader->count++;
    return 0;
}

static int add_piece(struct line_reader *reader, const char *bytes, size_t length, bool has_end,
                     struct error *error)
{
    if (reader->line.size + length > LINE_LIMIT)
        return error_set(error, "a name is longer than %d bytes", NAME_LENGTH_LIMIT);
    bool is_rest_of_crlf = reader->follows_cr && length == 0 && bytes[0] == '\n';
    reader->follows_cr = has_end && bytes[length] == '\r';
    buffer_add(&reader->line, bytes, length);
    return has_end && !is_rest_of_crlf ? end_line(reader, error) : 0;
}

int line_reader_feed(struct line_reader *reader, const char *bytes, size_t size,
                     struct error *error)
{
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && bytes[end] != '\n' && bytes[end] != '\r';)
            end++;
        if (add_piece(reader, bytes + start, end - start, end < size, error) < 0)
            return error_set(error, "%s, line %zu: %s", reader->name, reader->count + 1,
                             error->text);
    }
    return 0;
}

int line_reader_finish(struct line_reader *reader, struct error *error)
{
    return reader->line.size ? line_reader_feed(reader, "\n", 1, error) : 0;
}

void line_reader_release(struct line_reader *reader)
{
    buffer_release(&reader->line);
}
