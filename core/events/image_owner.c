/* Whose code an image is, from its path or else from its name. */
#include <string.h>

#include "core/base/text.h"
#include "core/events/batch.h"

static const char *const system_folders[] = {
    "/System/Library/",
    "/System/iOSSupport/",
    "/System/DriverKit/",
    "/System/Cryptexes/",
    "/System/Volumes/Preboot/",
    "/private/preboot/Cryptexes/",
    "/Library/Apple/",
    "/usr/libexec/rosetta/",
    "/usr/lib/",
    "/usr/lib64/",
    "/lib/",
    "/lib64/",
    "[vdso]",
};

/* A simulator's system lies under its runtime, and Xcode keeps a copy of each device's. */
static const char *const system_roots[] = {"/RuntimeRoot/", ".simruntime/", " DeviceSupport/"};

static const char *const system_prefixes[] = {
    "libsystem_",   "libSystem.",       "libdispatch.", "libdyld.",       "libobjc.",
    "libc++.",      "libc++abi.",       "libswift",     "libxpc.",        "libunwind.",
    "libicucore.",  "libcorecrypto.",   "libBLAS.",     "libLAPACK.",     "libvDSP.",
    "libRosetta",   "libcommonCrypto.", "AGXMetal",     "com.apple.",     "libcompression.",
    "libnetwork.",  "libc.so.",         "libm.so.",     "libpthread.so.", "libstdc++.so.",
    "libgcc_s.so.", "ld-linux",         "ld-musl",
};

/* The frameworks that most stacks pass through. Many of a program's own begin with "Core" too. */
static const char system_names[] =
    " dyld dyld_sim Accelerate AppKit AttributeGraph AudioToolbox AudioToolboxCore AVFAudio"
    " AVFCore AVFoundation caulk CFNetwork ColorSync Combine CoreAudio CoreAutoLayout CoreData"
    " CoreFoundation CoreGraphics CoreImage CoreMedia CoreML CoreServices CoreText CoreUI CoreVideo"
    " Foundation FrontBoardServices GraphicsServices HIServices HIToolbox ImageIO IOAccelerator"
    " IOGPU IOKit IOSurface JavaScriptCore LaunchServices MediaToolbox Metal MetalKit Network"
    " OpenGL QuartzCore RenderBox Security SkyLight SwiftData SwiftUI SwiftUICore UIFoundation"
    " UIKit UIKitCore UpdateCycle VideoToolbox vImage WebCore WebKit ";

enum code_owner image_owner_of_path(const char *path)
{
    if (!path)
        return CODE_OWN;
    if (text_starts_with(path, "/System/Library/Kernels/"))
        return CODE_KERNEL;
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        if (strstr(path, system_roots[i]))
            return CODE_SYSTEM;
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        if (text_starts_with(path, system_folders[i]))
            return CODE_SYSTEM;
    return CODE_OWN;
}

static bool is_system_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(system_prefixes); i++)
        if (text_starts_with(name, system_prefixes[i]))
            return true;
    if (!*name || strchr(name, ' '))
        return false;
    for (const char *at = system_names; (at = strstr(at, name)) != NULL; at++)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

/* Apple's tools hide the folders of a path that may be private behind an asterisk. */
static bool says_where(const char *path)
{
    return path && *path == '/' && (!strstr(path, "/*/") || strstr(path, ".app/"));
}

enum code_owner image_owner(const struct image *image)
{
    enum code_owner owner = image_owner_of_path(image->path);
    if (owner != CODE_OWN || says_where(image->path))
        return owner;
    return is_system_name(image->name) ? CODE_SYSTEM : CODE_OWN;
}
