/* Formats that people bring and xctop does not read, each with the way to one that it does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"

/*
 * Fails with the format's name and the fix, if the head is that of one. A magic number is beyond
 * doubt, but a phrase may stand in a report that we do read, so try `magic_only` first.
 */
int foreign_format_check(const char *head, size_t size, const char *name, bool magic_only,
                         struct error *error);
