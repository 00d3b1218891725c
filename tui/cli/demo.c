/*
 * `--demo`: a pretend game that does real work, on about half a core. Its functions are busy for a
 * stated CPU time, not for a count of steps, so their shares hold on any core at any clock.
 */
#include "tui/cli/demo.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "collectors/helpers.h"
#include "collectors/os/worker.h"
#include "core/base/clock.h"

/* Each keeps its name and its place on the stack: it is not inlined, cloned or merged. */
#if defined(__clang__)
#define PROFILED __attribute__((noinline, disable_tail_calls))
#else
#define PROFILED __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define FRAME_NS (NS_PER_S / DEMO_FRAME_RATE)
#define THUMBNAIL_NS (3 * NS_PER_S)

const struct demo_share demo_shares[DEMO_SHARE_COUNT] = {
    {"detect_collisions", 60},
    {"solve_constraints", 30},
    {"integrate_motion", 10},
};

static int64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Reading the clock is a system call, so it is done only every 50 microseconds or so. */
static inline __attribute__((always_inline)) void compute(int64_t microseconds)
{
    int64_t end_ns = thread_cpu_ns() + microseconds * NS_PER_US;
    uint64_t state = (uint64_t)end_ns;
    do {
        for (int i = 0; i < 25000; i++) {
            state = state * 6364136223846793005u + (state >> 33);
            __asm__ volatile("" : "+r"(state));
        }
    } while (thread_cpu_ns() < end_ns);
}

static void sleep_until(int64_t time_ns)
{
    for (int64_t left_ns; (left_ns = time_ns - os_now_ns()) > 0;)
        nanosleep(&(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S}, NULL);
}

PROFILED static void detect_collisions(void)
{
    compute(190 * demo_shares[0].percent);
}

PROFILED static void solve_constraints(void)
{
    compute(190 * demo_shares[1].percent);
}

PROFILED static void integrate_motion(void)
{
    compute(190 * demo_shares[2].percent);
}

PROFILED static void step_physics(void)
{
    detect_collisions();
    solve_constraints();
    integrate_motion();
}

PROFILED static void *run_physics(void *unused)
{
    os_name_thread("physics");
    for (;;) {
        step_physics();
        sleep_until(os_now_ns() + 40 * NS_PER_MS);
    }
    return unused;
}

PROFILED static void resample_voices(void)
{
    compute(1100);
}

PROFILED static void apply_reverb(void)
{
    compute(400);
}

PROFILED static void *run_audio(void *unused)
{
    os_name_thread("audio");
    for (;;) {
        resample_voices();
        apply_reverb();
        sleep_until(os_now_ns() + 30 * NS_PER_MS);
    }
    return unused;
}

PROFILED static void lay_out_scene(void)
{
    compute(500);
}

PROFILED static void rasterize_tiles(void)
{
    compute(1500);
}

PROFILED static void shape_text(void)
{
    compute(300);
}

PROFILED static void decode_thumbnail(void)
{
    compute(55000);
}

PROFILED static void draw_frame(bool has_thumbnail)
{
    lay_out_scene();
    if (has_thumbnail)
        decode_thumbnail();
    rasterize_tiles();
    shape_text();
}

/* A frame is shown at the display's first refresh after it was drawn. */
PROFILED static void run_display(int feed)
{
    pid_t parent = getppid();
    int64_t first_ns = os_now_ns();
    int64_t thumbnail_ns = first_ns + THUMBNAIL_NS / 2;
    while (getppid() == parent) {
        bool has_thumbnail = os_now_ns() >= thumbnail_ns;
        if (has_thumbnail)
            thumbnail_ns = os_now_ns() + THUMBNAIL_NS;
        draw_frame(has_thumbnail);
        int64_t shown_ns = first_ns + ((os_now_ns() - first_ns) / FRAME_NS + 1) * FRAME_NS;
        sleep_until(shown_ns);
        if (feed >= 0)
            dprintf(feed, "%lld\n", (long long)os_now_ns());
    }
}

PROFILED static void work_before_exec(void)
{
    compute(DEMO_BRIEF_MS * NS_PER_MS / NS_PER_US);
}

PROFILED static void call_library(void)
{
    int64_t end_ns = thread_cpu_ns() + DEMO_BRIEF_MS * NS_PER_MS;
    for (unsigned seed = 1; thread_cpu_ns() < end_ns;)
        for (int i = 0; i < 20000; i++)
            seed += (unsigned)rand_r(&seed);
}

static int work_then_exec(void)
{
    work_before_exec();
    call_library();
    execl("/bin/" DEMO_NEXT_PROGRAM, DEMO_NEXT_PROGRAM, "if=/dev/zero", "of=/dev/null",
          "bs=1048576", (char *)NULL);
    perror("/bin/" DEMO_NEXT_PROGRAM);
    return EXIT_FAILURE;
}

int demo_main(char **arguments, const struct xnu *xnu)
{
    (void)xnu;
    if (arguments[0] && strcmp(arguments[0], DEMO_THEN_EXEC) == 0)
        return work_then_exec();
    const char *path = getenv("XCTOP_FRAMES");
    int feed = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
    pthread_detach(worker_start(run_physics, NULL));
    pthread_detach(worker_start(run_audio, NULL));
    run_display(feed);
    return 0;
}
