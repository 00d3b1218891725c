/*
 * Turns an export's rows into events. Only the first table of a document states its schema, so the
 * others are known by the types of their cells.
 */
#pragma once

#include "collectors/xctrace/xml/row.h"
#include "collectors/xctrace/xml/xml_parser.h"

enum table_kind {
    TABLE_UNNAMED,
    TABLE_OTHER,
    TABLE_SAMPLES,
    TABLE_HITCHES,
    TABLE_HITCH_SUMMARY,
    TABLE_HANGS,
    TABLE_SIGNPOSTS,
    TABLE_THERMAL,
};

struct rows {
    struct xml_parser_options options;
    struct xml_parser_summary summary;
    struct export_stacks stacks;
    enum table_kind table; /* the one being read */

    size_t sample_table; /* its number, from 1; 0 before the first sample */
    bool has_second_sample_table;
    enum unit unit;
    int64_t covered_ns; /* EVENT_COVERED has been reported up to here */
    int64_t sampled_ns; /* the end of the latest sample */

    enum table_kind hitch_table; /* the kind that came first */
    struct map marked;           /* hashes of the frames and signposts that have a marker */
    struct map open_signposts;
    struct arena arena;
};

struct rows rows_make(const struct xml_parser_options *options);
void rows_begin_table(struct rows *rows);

/* `schema` outlives the rows, and may be NULL. */
void rows_name_table(struct rows *rows, const char *schema);

int rows_add(struct rows *rows, const struct xml_row *row, struct batch *batch,
             struct error *error);
void rows_finish(struct rows *rows, struct batch *batch);
void rows_release(struct rows *rows);
