/*
 * The calls into CoreFoundation, IOKit and the private libIOReport, found at run time. What a
 * Create or Copy call returns is the caller's to release; what a Get call returns is lent.
 */
#pragma once

#include "collectors/os/os.h"
#include "core/base/error.h"

typedef const void *cf_ref;
typedef uint32_t io_ref; /* 0 is none */

struct apple {
    void (*CFRelease)(cf_ref);
    unsigned long (*CFGetTypeID)(cf_ref);
    unsigned long (*CFArrayGetTypeID)(void);
    unsigned long (*CFDataGetTypeID)(void);
    unsigned long (*CFDictionaryGetTypeID)(void);
    unsigned long (*CFNumberGetTypeID)(void);
    unsigned long (*CFStringGetTypeID)(void);
    cf_ref (*CFStringCreateWithCString)(cf_ref allocator, const char *text, uint32_t encoding);
    unsigned char (*CFStringGetCString)(cf_ref, char *text, long size, uint32_t encoding);
    cf_ref (*CFDictionaryGetValue)(cf_ref, cf_ref key);
    cf_ref (*CFDictionaryCreateMutableCopy)(cf_ref allocator, long capacity, cf_ref);
    long (*CFArrayGetCount)(cf_ref);
    cf_ref (*CFArrayGetValueAtIndex)(cf_ref, long index);
    long (*CFDataGetLength)(cf_ref);
    const uint8_t *(*CFDataGetBytePtr)(cf_ref);
    unsigned char (*CFNumberGetValue)(cf_ref, long type, void *value);

    cf_ref (*IOServiceMatching)(const char *class_name);
    /* It takes `matching` over. */
    int (*IOServiceGetMatchingServices)(io_ref port, cf_ref matching, io_ref *iterator);
    io_ref (*IORegistryEntryFromPath)(io_ref port, const char *path);
    int (*IORegistryEntryGetChildIterator)(io_ref, const char *plane, io_ref *iterator);
    int (*IORegistryEntryGetName)(io_ref, char name[128]);
    cf_ref (*IORegistryEntryCreateCFProperty)(io_ref, cf_ref key, cf_ref allocator, uint32_t);
    io_ref (*IOIteratorNext)(io_ref);
    int (*IOObjectRelease)(io_ref);

    cf_ref (*IOReportCopyChannelsInGroup)(cf_ref group, cf_ref subgroup, uint64_t, uint64_t,
                                          uint64_t);
    void (*IOReportMergeChannels)(cf_ref into, cf_ref from, cf_ref);
    cf_ref (*IOReportCreateSubscription)(void *, cf_ref wanted, cf_ref *subscribed, uint64_t,
                                         cf_ref);
    cf_ref (*IOReportCreateSamples)(cf_ref subscription, cf_ref channels, cf_ref);
    cf_ref (*IOReportCreateSamplesDelta)(cf_ref older, cf_ref newer, cf_ref);
    cf_ref (*IOReportChannelGetGroup)(cf_ref channel);
    cf_ref (*IOReportChannelGetSubGroup)(cf_ref channel);
    cf_ref (*IOReportChannelGetChannelName)(cf_ref channel);
    cf_ref (*IOReportChannelGetUnitLabel)(cf_ref channel);
    int32_t (*IOReportStateGetCount)(cf_ref channel);
    cf_ref (*IOReportStateGetNameForIndex)(cf_ref channel, int32_t index);
    int64_t (*IOReportStateGetResidency)(cf_ref channel, int32_t index);
    int64_t (*IOReportSimpleGetIntegerValue)(cf_ref channel, int32_t);
};

/* Finds all of the calls, or fails. The libraries stay loaded. */
int apple_load(struct apple *apple, const struct xnu *xnu, struct error *error);

/* CFRelease(), but NULL is no crash. */
void apple_release(const struct apple *apple, cf_ref object);

/* Whether the object is not NULL, and of the type that a call such as CFDataGetTypeID names. */
bool apple_is(const struct apple *apple, cf_ref object, unsigned long (*type)(void));

/* A CFString for the caller to release. NULL stays NULL. */
cf_ref apple_string(const struct apple *apple, const char *text);

struct apple_text {
    char text[64];
};

/* A CFString's text without the blanks around it; "" for anything else, or for a longer one. */
struct apple_text apple_text(const struct apple *apple, cf_ref string);
