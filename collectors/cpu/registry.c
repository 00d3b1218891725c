#include "collectors/cpu/registry.h"

#include <stdio.h>
#include <string.h>

enum {
    CF_NUMBER_INT32 = 3,
    IO_NAME_SIZE = 128,
};

struct registry_walk {
    const struct apple *apple;
    struct chip *chip;
    struct buffer *transcript;
};

static cf_ref copy_property(const struct apple *apple, io_ref entry, const char *name)
{
    cf_ref key = apple_string(apple, name);
    cf_ref value = apple->IORegistryEntryCreateCFProperty(entry, key, NULL, 0);
    apple_release(apple, key);
    return value;
}

/* The kernel's properties are numbers, and the firmware's are bytes, of which the first will do. */
static int small_property(const struct apple *apple, io_ref entry, const char *name, int absent)
{
    int32_t number = absent;
    cf_ref value = copy_property(apple, entry, name);
    if (apple_is(apple, value, apple->CFNumberGetTypeID))
        apple->CFNumberGetValue(value, CF_NUMBER_INT32, &number);
    else if (apple_is(apple, value, apple->CFDataGetTypeID) && apple->CFDataGetLength(value) > 0)
        number = apple->CFDataGetBytePtr(value)[0];
    apple_release(apple, value);
    return number;
}

static void read_cpu(const struct registry_walk *walk, io_ref entry)
{
    struct chip_cpu cpu = {
        .cpu = small_property(walk->apple, entry, "logical-cpu-id", -1),
        .cluster = small_property(walk->apple, entry, "logical-cluster-id", 0),
        .die = small_property(walk->apple, entry, "die-id", 0),
        .type = (char)small_property(walk->apple, entry, "cluster-type", '-'),
    };
    chip_add_cpu(walk->chip, cpu);
    buffer_printf(walk->transcript, "cpu %d %c %d %d\n", cpu.cpu, cpu.type, cpu.cluster, cpu.die);
}

static void read_data(const struct registry_walk *walk, io_ref entry, const char *key)
{
    const struct apple *apple = walk->apple;
    cf_ref value = copy_property(apple, entry, key);
    if (apple_is(apple, value, apple->CFDataGetTypeID)) {
        const uint8_t *bytes = apple->CFDataGetBytePtr(value);
        size_t size = (size_t)apple->CFDataGetLength(value);
        chip_add_property(walk->chip, key, bytes, size);
        buffer_printf(walk->transcript, "data %s ", key);
        for (size_t i = 0; i < size; i++)
            buffer_printf(walk->transcript, "%02x", bytes[i]);
        buffer_add_text(walk->transcript, "\n");
    }
    apple_release(apple, value);
}

/* The M6 keeps its tables in pmgr-child, and has a pmgr without any. */
static void read_power_manager(const struct registry_walk *walk, io_ref entry)
{
    char name[IO_NAME_SIZE] = "";
    walk->apple->IORegistryEntryGetName(entry, name);
    if (strcmp(name, "pmgr") != 0 && strcmp(name, "pmgr-child") != 0)
        return;
    buffer_printf(walk->transcript, "device %s\n", name);
    read_data(walk, entry, "perf-domains");
    read_data(walk, entry, CHIP_GPU_TABLE);
    for (int table = 0; table < CHIP_TABLE_LIMIT; table++) {
        snprintf(name, sizeof name, "voltage-states%d-sram", table);
        read_data(walk, entry, name);
    }
}

/* Releases the iterator. */
static void read_each(const struct registry_walk *walk, io_ref iterator,
                      void (*read_entry)(const struct registry_walk *walk, io_ref entry))
{
    if (!iterator) /* a search that matches nothing may succeed without one */
        return;
    for (io_ref entry; (entry = walk->apple->IOIteratorNext(iterator));) {
        read_entry(walk, entry);
        walk->apple->IOObjectRelease(entry);
    }
    walk->apple->IOObjectRelease(iterator);
}

void registry_read_chip(const struct apple *apple, struct chip *chip, struct buffer *transcript)
{
    const struct registry_walk walk = {apple, chip, transcript};
    io_ref iterator = 0;
    io_ref cpus = apple->IORegistryEntryFromPath(0, "IODeviceTree:/cpus");
    if (cpus) {
        if (apple->IORegistryEntryGetChildIterator(cpus, "IODeviceTree", &iterator) == 0)
            read_each(&walk, iterator, read_cpu);
        apple->IOObjectRelease(cpus);
    }
    cf_ref devices = apple->IOServiceMatching("AppleARMIODevice");
    if (devices && apple->IOServiceGetMatchingServices(0, devices, &iterator) == 0)
        read_each(&walk, iterator, read_power_manager);
}
