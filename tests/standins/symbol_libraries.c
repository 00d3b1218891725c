/* One shared object that stands in for libswiftDemangle, libdyld and CoreSymbolication. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ref {
    const void *data, *object;
};

struct range {
    uint64_t start, size;
};

size_t swift_demangle_getSimplifiedDemangledName(const char *name, char *out, size_t size);
void standin_set_shared_cache(const void *memory, size_t size);
/* NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): the name is Apple's */
const void *_dyld_get_shared_cache_range(size_t *size);
struct ref CSSymbolicatorCreateWithMachKernel(void);
struct ref CSSymbolicatorGetSymbolWithAddressAtTime(struct ref, uint64_t address, uint64_t time);
struct range CSSymbolGetRange(struct ref symbol);
const char *CSSymbolGetName(struct ref symbol);
bool CSIsNull(struct ref ref);
void CSRelease(struct ref ref);

/* Like strlcpy, the real one returns the whole length however little fits, and 0 if not Swift. */
size_t swift_demangle_getSimplifiedDemangledName(const char *name, char *out, size_t size)
{
    if (strcmp(name, "$s6Viewer8RendererC9drawTiles2inySi_tF") == 0)
        return (size_t)snprintf(out, size, "Renderer.drawTiles(in:)");
    if (strcmp(name, "$sEndless") == 0)
        return (size_t)snprintf(out, size, "%*s", 1 << 20, "");
    return 0;
}

static const void *cache_memory;
static size_t cache_size;

void standin_set_shared_cache(const void *memory, size_t size)
{
    cache_memory = memory;
    cache_size = size;
}

const void *_dyld_get_shared_cache_range(size_t *size)
{
    *size = cache_size;
    return cache_memory;
}

static const struct kernel_symbol {
    struct range range;
    const char *name;
} kernel_symbols[] = {
    {{0xfffffe0007001000, 0x100}, "vm_fault"},
    {{0xfffffe0007002000, 0x100}, NULL},
    {{0xfffffe0007003000, 0x100}, "_ZN10IOWorkLoop10threadMainEv"},
    {{0xfffffe0007a01000, 0x100}, "copyin"}, /* these two are in the model's samples */
    {{0xfffffe0007a02000, 0x100}, "unix_syscall"},
};

/* It takes for as long as the file exists that XCTOP_SLOW_KERNEL names. */
struct ref CSSymbolicatorCreateWithMachKernel(void)
{
    const char *gate = getenv("XCTOP_SLOW_KERNEL");
    while (gate && access(gate, F_OK) == 0)
        usleep(10000);
    return (struct ref){malloc(1), kernel_symbols};
}

/* It gives the nearest symbol below even past its end, as one without sizes would. */
struct ref CSSymbolicatorGetSymbolWithAddressAtTime(struct ref symbolicator, uint64_t address,
                                                    uint64_t time)
{
    struct ref found = {0};
    if (symbolicator.object != kernel_symbols || time != UINT64_C(0x8000000000000000))
        abort();
    for (size_t i = 0; i < sizeof kernel_symbols / sizeof *kernel_symbols; i++)
        if (kernel_symbols[i].range.start <= address)
            found = (struct ref){&kernel_symbols[i], &kernel_symbols[i].range.size};
    return found;
}

struct range CSSymbolGetRange(struct ref symbol)
{
    return ((const struct kernel_symbol *)symbol.data)->range;
}

const char *CSSymbolGetName(struct ref symbol)
{
    return ((const struct kernel_symbol *)symbol.data)->name;
}

bool CSIsNull(struct ref ref)
{
    return !ref.data && !ref.object;
}

/* Only what a Create call gave may be released. */
void CSRelease(struct ref ref)
{
    if (ref.object != kernel_symbols)
        abort();
    free((void *)ref.data);
}
