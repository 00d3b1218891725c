/* What unit tests share: cmocka, the corpus, and short ways to make and read batches. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/buffer.h"
#include "core/events/reader.h"
#include "core/run/run.h"

/* cmocka 2 takes the name of a source's stop(), and deprecates cmocka 1's only range check. */
#undef stop
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

/* An array and its length, as two arguments. */
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

#define assert_contains(text, part) support_assert_contains(text, part, __FILE__, __LINE__)
#define assert_near(value, wanted, tolerance) \
    support_assert_near(value, wanted, tolerance, __FILE__, __LINE__)

void support_assert_contains(const char *text, const char *part, const char *file, int line);
void support_assert_near(double value, double wanted, double tolerance, const char *file, int line);

/* A file of the corpus, as "xctrace/NAME.xml". Skips the test where the corpus is absent. */
struct buffer read_corpus(const char *name);

/* A file of tests/data/. The caller releases both. */
struct buffer read_fixture(const char *name);

/*
 * Adds a sample of 1 ms on CPU 0 to a batch, and returns it. The stack is root first, as
 * "main;draw;libc!memmove". A frame's image is "app" unless it stands before a '!'; "kernel" is
 * the kernel, and names that begin with "lib" are system libraries. The thread's pid is tid / 100,
 * and it is the main thread if tid % 100 is 0.
 */
struct event *add_sample(struct batch *batch, int64_t time_ns, uint64_t tid, const char *stack);

/* The same for one wait, or a slice of one, that fills the range. */
struct event *add_state(struct batch *batch, struct range range, uint64_t tid, const char *stack,
                        struct thread_state state);

/* Feeds bytes to a reader `step` at a time, and lends each batch to `take`. */
int read_in_steps(const struct reader_type *type, const struct buffer *bytes, size_t step,
                  void (*take)(void *context, struct batch *batch), void *context,
                  struct error *error);

/* The next number of a seeded sequence. */
uint64_t next_random(uint64_t *seed);
