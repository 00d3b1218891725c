#include "collectors/os/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_bind(const struct xnu *xnu, const char *path, const struct library_call *calls,
                         size_t count, void *table)
{
    void *library = xnu->open_library(path);
    if (!library)
        return path;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, calls[i].name);
        if (!address)
            return calls[i].name;
        memcpy((char *)table + calls[i].offset, &address, sizeof address);
    }
    return NULL;
}
