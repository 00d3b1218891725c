/* A profile in the formats of other tools. docs/formats.md says what each one holds. */
#pragma once

#include <stdio.h>

#include "core/profile/profile.h"

struct export_subject {
    const struct profile *profile;
    const char *title;     /* what was watched; other people's text */
    int64_t wall_clock_ns; /* the start of the profile's range since 1970; 0 if unknown */
};

/* A failure to write shows in ferror(). */
void export_folded(const struct export_subject *subject, FILE *out);
void export_pprof(const struct export_subject *subject, FILE *out);
void export_speedscope(const struct export_subject *subject, FILE *out);
void export_callgrind(const struct export_subject *subject, FILE *out);
void export_svg(const struct export_subject *subject, FILE *out);
