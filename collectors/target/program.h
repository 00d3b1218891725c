/* From a command's first word to the file that is run. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"

/* Searches PATH as a shell does, and looks inside Foo.app. The caller frees the path. */
char *program_find(const char *name, struct error *error);

bool program_is_app(const char *name);
