/*
 * Preloaded on Linux, it keeps the most CPU time that the main thread has spent between two waits
 * of its loop, in nanoseconds, in the first 8 bytes of the file $TURN_METER.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void end_turn(void)
{
    static volatile int64_t *longest_ns;
    static int64_t start_ns;
    const char *path = getenv("TURN_METER");
    if (gettid() != getpid() || !path)
        return;
    if (!longest_ns)
        longest_ns = mmap(NULL, sizeof *longest_ns, PROT_READ | PROT_WRITE, MAP_SHARED,
                          open(path, O_RDWR | O_CLOEXEC), 0);
    int64_t now_ns = cpu_ns();
    if (start_ns && now_ns - start_ns > *longest_ns)
        *longest_ns = now_ns - start_ns;
    start_ns = now_ns;
}

int epoll_pwait(int poller, struct epoll_event *events, int count, int ms, const sigset_t *mask)
{
    end_turn();
    __typeof__(epoll_pwait) *real = dlsym(RTLD_NEXT, "epoll_pwait");
    return real(poller, events, count, ms, mask);
}

int epoll_wait(int poller, struct epoll_event *events, int count, int ms)
{
    return epoll_pwait(poller, events, count, ms, NULL);
}
