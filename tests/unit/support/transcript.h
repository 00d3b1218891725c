/* What a reader makes of its input, as text: a line for each event, with times in microseconds. */
#pragma once

#include "tests/unit/support/support.h"

/* Both release the input. A transcript ends in the reader's error, if there is one. */
struct buffer transcript_of(const struct reader_type *type, struct buffer input, size_t step);
void transcript_expect(const struct reader_type *type, struct buffer input, const char *part);

/* Asserts that a file is read without an error, and alike however it is cut into reads. */
void transcript_expect_any_steps(const struct reader_type *type,
                                 struct buffer (*load)(const char *), const char *name);

struct buffer repeated(const char *before, const char *part, size_t times, const char *after);
