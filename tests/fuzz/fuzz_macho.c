/* The input is a thin or fat Mach-O file. Seeds: tests/standins/macho_files.py. */
#include "tests/fuzz/macho_probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_range file = byte_range_of_memory(data, size);
    struct macho image, dsym;
    for (uint64_t quarter = 0; quarter < 4; quarter++) {
        if (!macho_find(file, NULL, size / 4 * quarter, &image))
            continue;
        probe_functions(&image, NULL);
        if (macho_find(file, image.id, 0, &dsym))
            probe_functions(&image, &dsym);
        if (image.slice_offset == 0)
            break;
    }
    return 0;
}
