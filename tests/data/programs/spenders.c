/*
 * Ways to spend CPU time, for the sampler's tests. Time is the thread's own, so that the shares
 * hold however busy the machine is.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static long long now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static long long cpu_us(void)
{
    return now_us(CLOCK_THREAD_CPUTIME_ID);
}

#define SPENDER(name)                                        \
    static void name(long long us)                           \
    {                                                        \
        for (long long end = cpu_us() + us; cpu_us() < end;) \
            for (volatile int i = 0; i < 50000; i++)         \
                continue;                                    \
    }

SPENDER(sixty)
SPENDER(thirty)
SPENDER(ten)
SPENDER(in_old_thread)
SPENDER(in_new_thread)
SPENDER(briefly)

/*
 * In short turns, so that a spell in which a hypervisor steals time falls on all three alike. Each
 * turn ends on schedule, so that what one overshoots does not add up.
 */
static void split(int milliseconds)
{
    long long start = cpu_us();
    for (long long turn = start; turn < start + milliseconds * 1000LL; turn += 20000) {
        sixty(turn + 12000 - cpu_us());
        thirty(turn + 18000 - cpu_us());
        ten(turn + 20000 - cpu_us());
    }
}

static void on_the_beat(void)
{
    while (now_us(CLOCK_MONOTONIC) % 1000 < 500)
        continue;
}

static void off_the_beat(void)
{
    while (now_us(CLOCK_MONOTONIC) % 1000 >= 500)
        continue;
}

/* Each half of every millisecond has its function. */
static void beat(int milliseconds)
{
    for (long long end = cpu_us() + milliseconds * 1000LL; cpu_us() < end;) {
        on_the_beat();
        off_the_beat();
    }
}

static void *sleep_on(void *unused)
{
    pause();
    return unused;
}

static void *live_briefly(void *unused)
{
    in_new_thread(10000);
    return unused;
}

static void *make_threads(void *unused)
{
    for (pthread_t thread; pthread_create(&thread, NULL, live_briefly, NULL) == 0;) {
        pthread_join(thread, NULL);
        in_old_thread(10000);
        usleep(30000);
    }
    return unused;
}

/* The busy thread is the last of many. */
static void threads(int sleepers)
{
    pthread_t thread;
    for (int i = 0; i <= sleepers; i++)
        if (pthread_create(&thread, NULL, i < sleepers ? sleep_on : make_threads, NULL) != 0)
            exit(1);
    puts("ready");
    fflush(stdout);
    pause();
}

static void touch_pages(int count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < count; i++) {
        char *memory = mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        *memory = 1;
        munmap(memory, page);
    }
}

static int descend(int depth)
{
    if (depth == 0)
        briefly(200000);
    return depth ? descend(depth - 1) + 1 : 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int number = (int)strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "split") == 0)
        split(number);
    else if (strcmp(argv[1], "beat") == 0)
        beat(number);
    else if (strcmp(argv[1], "threads") == 0)
        threads(number);
    else if (strcmp(argv[1], "pages") == 0)
        touch_pages(number);
    else if (strcmp(argv[1], "deep") == 0)
        return descend(number) != number;
    else
        briefly(number * 1000LL);
    return 0;
}
