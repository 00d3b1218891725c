/*
 * A day of a 24-core build machine, on a made-up clock: ten new processes a second, each with its
 * own threads and its own addresses outside any image. The arguments are the hours, and the samples
 * a second on each core. Exits 1 if a symbol's weight for the whole run is not exact.
 */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "collectors/os/os.h"
#include "core/profile/table.h"
#include "tests/bench/synthetic.h"

enum {
    CORES = 24,
    PROGRAMS = 6,
    PATHS = 1 << 20,
    BUDGET_BYTES = 48000000, /* what the default --history leaves once symbol tables have theirs */
};

struct feeder {
    struct run *run;
    unsigned hz;
    uint64_t samples;
    uint64_t self[PROGRAMS][SYNTHETIC_FUNCTIONS];
    double slowest_s;
    size_t peak_bytes;
};

static void add_sample(struct feeder *feeder, struct synthetic *synthetic, int64_t time_ns)
{
    uint64_t random = hash_pair(++feeder->samples, 0);
    uint64_t pid = (uint64_t)(time_ns / (100 * NS_PER_MS)) + random % CORES;
    /* Some paths are hot, and there is always another that has not been seen. */
    uint64_t path = (random >> 32) % (PATHS >> (random >> 8) % 16);
    struct synthetic_sample sample = {.time_ns = time_ns,
                                      .pid = (int32_t)pid,
                                      .tid = pid * 4 + (random >> 16) % 3,
                                      .program = pid % PROGRAMS,
                                      .path = path};
    if ((random >> 20) % 100 == 0)
        sample.address = pid << 24 | (random >> 40);
    unsigned leaf = synthetic_add(synthetic, &sample);
    if (!sample.address)
        feeder->self[sample.program][leaf] += NS_PER_MS;
}

static void feed_second(struct feeder *feeder, int64_t start_ns)
{
    struct synthetic synthetic = synthetic_begin();
    batch_add(synthetic.batch, EVENT_COVERED, start_ns, NS_PER_S);
    for (int cpu = 0; cpu < CORES; cpu++)
        batch_add(synthetic.batch, EVENT_CORE, start_ns, NS_PER_S)->core =
            (struct core_reading){.cpu = (int16_t)cpu,
                                  .kind = 'P',
                                  .cluster = 0,
                                  .clock_kind = CLOCK_KIND_MEASURED,
                                  .load = 1,
                                  .mhz = 3200,
                                  .requested_mhz = 3200};
    int64_t count = (int64_t)feeder->hz * CORES;
    for (int64_t i = 0; i < count; i++)
        add_sample(feeder, &synthetic, start_ns + i * NS_PER_S / count);
    double before = synthetic_cpu_seconds();
    synthetic_end(&synthetic, feeder->run);
    double took = synthetic_cpu_seconds() - before;
    feeder->slowest_s = took > feeder->slowest_s ? took : feeder->slowest_s;

    size_t resident = 0;
    uv_resident_set_memory(&resident);
    feeder->peak_bytes = resident > feeder->peak_bytes ? resident : feeder->peak_bytes;
}

static size_t count_inexact(const struct feeder *feeder)
{
    struct profile *profile = run_totals(feeder->run);
    struct table table = table_build(profile, GROUP_SYMBOL);
    size_t exact = 0;
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++)
        if (row->image_name)
            exact += row->self.weight ==
                     feeder->self[strtoul(row->image_name + sizeof "program" - 1, NULL, 10)]
                                 [strtoul(row->name, NULL, 10)];
    table_release(&table);
    profile_free(profile);
    return PROGRAMS * SYNTHETIC_FUNCTIONS - exact;
}

int main(int argc, char **argv)
{
    os_prefer_returning_memory();
    long hours = argc > 1 ? strtol(argv[1], NULL, 10) : 24;
    struct feeder feeder = {.run = run_new(BUDGET_BYTES),
                            .hz = argc > 2 ? strtoul(argv[2], NULL, 10) : 20};
    for (int64_t second = 1; second <= hours * 3600; second++) {
        feed_second(&feeder, second * NS_PER_S);
        if (second == 3600 || second == hours * 3600)
            printf("peak memory after %d h: %.1f MB\n", (int)(second / 3600),
                   (double)feeder.peak_bytes / 1e6);
    }
    size_t inexact = count_inexact(&feeder);
    printf("samples: %llu\n", (unsigned long long)feeder.samples);
    printf("slowest batch: %.0f ms\n", feeder.slowest_s * 1000);
    printf("symbols whose total is not exact: %zu\n", inexact);
    run_free(feeder.run);
    return inexact != 0;
}
