/*
 * An app with one late frame: `frames_app overrun` computes too long, `frames_app sleep` waits. It
 * writes `pause` around its other frames, so that a loaded machine cannot add late ones. It prints
 * `starved` if it had a core for under half of its overrun, which may then be blamed on that.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collectors/os/os.h"
#include "core/base/clock.h"

#define KEPT_APART __attribute__((noinline))

static volatile unsigned long progress;

/* It counts in a local: for a global, a sanitizer's own functions would take the samples. */
static inline __attribute__((always_inline)) void spin(int turns)
{
    for (volatile int i = 0; i < turns; i++)
        continue;
}

static inline __attribute__((always_inline)) void compute(long milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        spin(100000);
}

/* Not a function: inlined or not, that would be the innermost one to wait. */
#define REST(milliseconds) \
    nanosleep(&(struct timespec){(milliseconds) / 1000, (milliseconds) % 1000 * NS_PER_MS}, NULL)

KEPT_APART static void draw_scene(void)
{
    compute(4);
}

KEPT_APART static void decode_image(void)
{
    int64_t start_ns = os_now_ns();
    compute(300);
    if (os_now_ns() - start_ns > 600 * NS_PER_MS)
        puts("starved");
}

/*
 * Its work ends without reading the clock: a last sample within libc might not name its caller. The
 * sleep is most of the frame, however long a slow or busy machine has taken over the work.
 */
KEPT_APART static void wait_for_upload(int64_t frame_start_ns)
{
    spin(10000000);
    long first_half_ms = (os_now_ns() - frame_start_ns) / NS_PER_MS;
    spin(10000000);
    REST(500 + 4 * first_half_ms);
    progress++; /* a tail call would take this function off the stack */
}

int main(int argc, char **argv)
{
    const char *path = getenv("XCTOP_FRAMES");
    FILE *feed = path ? fopen(path, "a") : NULL;
    if (argc != 2 || !feed)
        return 2;
    int64_t presented_ns = 0;
    for (int frame = 0; frame < 20; frame++) {
        draw_scene();
        if (frame != 10)
            fputs("pause\n", feed);
        else if (strcmp(argv[1], "overrun") == 0)
            decode_image();
        else
            wait_for_upload(presented_ns);
        presented_ns = os_now_ns();
        fprintf(feed, "%lld\n", (long long)presented_ns);
        fflush(feed);
        REST(10);
    }
    return fclose(feed);
}
