/*
 * The functions of one image, by address. A function costs 12 bytes: the names of a large image
 * stay in its file, and only those that a sample needs are ever read.
 */
#pragma once

#include "collectors/symbols/byte_range.h"

enum {
    FUNCTION_LIMIT = 1 << 22, /* a table ignores any more */
    STUB_NAMES_LIMIT =
        4 << 20, /* bytes to read for one image: all its stubs may share a huge name */
};

enum name_style {
    NAMES_ELF,    /* may end in a symbol version */
    NAMES_MACH_O, /* begin with an underscore that the source does not have */
};

struct function {
    uint64_t start;
    uint64_t size; /* it ends sooner if another function starts */
    bool size_is_exact;
    bool is_local; /* among aliases, the others are preferred */
};

struct function_table;

/* It can hold the 4 GiB from `base` up. It counts its references, and starts with one. */
struct function_table *function_table_new(uint64_t base);
struct function_table *function_table_retain(struct function_table *table);
void function_table_release(struct function_table *table);

/* The file of `strings` may be closed afterwards. Memory must outlive the table. */
void function_table_set_strings(struct function_table *table, struct extent strings,
                                enum name_style style);

/* With a name at an offset into the strings; with a copy of `name`; and with none. */
void function_table_add(struct function_table *table, struct function function, uint32_t name);
void function_table_add_named(struct function_table *table, struct function function,
                              const char *name);
void function_table_add_unnamed(struct function_table *table, struct function function);

/* Call it after adding, before asking. */
void function_table_finish(struct function_table *table);

/* Finds the start of the function that holds an address. */
bool function_table_find(const struct function_table *table, uint64_t address, uint64_t *start);

/* Where the function at `start` ends. */
uint64_t function_table_end(const struct function_table *table, uint64_t start);

/* Replaces `name` with that of the function at `start`. Fails for a stripped one. */
bool function_table_name(const struct function_table *table, uint64_t start, struct buffer *name);

/* False once the file that holds the names has been overwritten. */
bool function_table_is_intact(const struct function_table *table);

bool function_table_holds_file(const struct function_table *table);

/* The share of its memory that falls to one reference. */
size_t function_table_bytes(const struct function_table *table);
