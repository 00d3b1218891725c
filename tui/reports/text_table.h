/* The table of a text report. Names are whole and come last on their line, so grep and cut work. */
#pragma once

#include "tui/reports/report.h"

/* Of the rows that --group asks for, or a line that says why there are none. */
void text_add_table(struct buffer *out, const struct report *report);
