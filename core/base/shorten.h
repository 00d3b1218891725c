/* Long C++, Swift, Rust and Objective-C names, cut down so that the function's own name stays. */
#pragma once

#include "core/base/buffer.h"

/*
 * Appends the name as valid UTF-8 of at most `characters` characters. A name that fits is whole.
 * One that does not loses, until it fits: its return type and ABI tags; the scopes of the types in
 * its lists; what is in its template and argument lists; its outer scopes; its end. "…" stands
 * for a list, an outer scope or an end that was left out.
 */
void shorten_name(struct buffer *out, const char *name, size_t characters);
