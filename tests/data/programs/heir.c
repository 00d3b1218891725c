/* Prints what it has inherited: signals that are ignored or blocked, descriptors and variables. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

enum {
    DESCRIPTOR_LIMIT = 1 << 16,
};

extern char **environ;

int main(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 &&
            (action.sa_handler != SIG_DFL || sigismember(&blocked, number)))
            printf("inherited signal %d\n", number);
    }
    for (int descriptor = 0; descriptor < DESCRIPTOR_LIMIT; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("inherited descriptor %d\n", descriptor);
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    return 0;
}
