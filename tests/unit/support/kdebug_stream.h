/* Writes the kernel's records, and says what they decode to. A thread's pid is tid / 10. */
#pragma once

#include "collectors/kperf/decoder.h"
#include "tests/unit/support/support.h"

enum {
    APP = 50,
    MAIN = 500,
    WORKER = 501,
    OTHER = 600, /* a thread of process 60 */
    IDLE = 9,
    MS = 24000,
};

#define NO_WORDS NULL, 0

/* Records under construction, and who logs the next one. */
struct test_stream {
    struct buffer records;
    uint64_t time, tid;
    uint32_t cpu;
    struct kperf_decoder_options options;
    enum fixed_counter fixed; /* usually 7 to a period */
    struct buffer said;
};

extern struct test_stream stream;
extern const struct kdebug_thread threads[5];

int stream_begin(void **state);
int stream_end(void **state);
void put(uint32_t id, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

/* `skip` bytes of arguments come first, as in a global string. */
void put_text(uint32_t id, size_t skip, uint64_t string_id, const char *text);
void put_name(uint32_t id, const char *name);
void counted_tick(uint64_t instructions, uint64_t cycles, const uint64_t *kernel, size_t count);
void tick(const uint64_t *kernel, size_t count);
void async_half(uint64_t flags, uint64_t index, uint64_t async, const uint64_t *words,
                size_t count);
void user_half(const uint64_t *words, size_t count);
void sample(const uint64_t *words, size_t count);
void spawn(uint64_t tid, uint64_t unique_id, const char *name);
void thread_gone(uint64_t tid);
void say_batch(void *out, struct batch *batch);

/* All events but those of the thread map. Coverage is left out unless `with_coverage`. */
const char *decode(bool with_coverage);
