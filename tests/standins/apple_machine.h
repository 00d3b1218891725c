/*
 * A shared library that stands in for CoreFoundation, IOKit, libIOReport and a little of libSystem.
 * It counts references, and aborts where the real ones would crash: on NULL, on an object of the
 * wrong type or one already released, and on a dictionary that two threads read.
 *
 * A machine is described in lines, much as `--doctor --save` writes them to ioreport.txt:
 *
 *     cpu NUMBER TYPE CLUSTER DIE     a node of the device tree; a TYPE of - means none
 *     device NAME                     an AppleARMIODevice, which has the `data` lines after it
 *     data KEY HEX
 *     core NAME STATE=SHARE...        a channel whose 24 MHz ticks go to its states in these shares
 *     complex NAME STATE=SHARE...
 *     gpu NAME STATE=SHARE...
 *     energy UNIT PER_SECOND NAME
 *     thermal LEVEL
 *     swapping PAGES                  from one look to the next
 *     refuse GROUP                    no subscription may hold a channel of this group
 *     absurd COUNT                    so many deltas are a thousand times too large
 *
 * Until it is told otherwise, it is an M1 whose performance cores are throttled.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Found with dlsym. */
void standin_describe_machine(const char *description);

/* The objects, registry handles and notification tokens that have not been released. */
int standin_live_count(void);

/* The rest is for the library's own files. */

#define REQUIRE(condition) ((condition) ? (void)0 : crash(__func__, #condition))

enum {
    LINE_LIMIT = 256,
    WORD_LIMIT = 32,
};

struct line {
    char *words[WORD_LIMIT];
    int count;
};

extern struct machine {
    char *text;
    struct line lines[LINE_LIMIT];
    int line_count;
    int absurd_deltas;
    int live_count;
    uint64_t swapped_pages;
} machine;

_Noreturn void crash(const char *function, const char *condition);
bool is_kind(const struct line *line, const char *kind);
const struct line *find_line(const char *kind);
long number_at(const struct line *line, int word);
