#include "tui/screen/ssh_pipe.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <uv.h>

#include "collectors/os/os.h"
#include "collectors/os/process.h"

#define ASK_STATUS "\033[5n"  /* the answer is "\033[0n" */
#define ASK_IDENTITY "\033[c" /* the answer ends in 'c' */

enum {
    EXEC_MS = 250, /* for the shell to start the rest of the pipeline */
    ANSWER_MS = 1000,
    STEP_MS = 5,
    SSH_READ_MS = 100,
};

static bool has_ssh_beside_us(void)
{
    size_t count;
    int *pids = os_list_pids(&count);
    bool found = false;
    for (size_t i = 0; i < count && !found; i++) {
        struct os_process process;
        found = getpgid(pids[i]) == getpgrp() && process_find_live(pids[i], &process) &&
                strcmp(process.name, "ssh") == 0;
    }
    free(pids);
    return found;
}

static void await_answers(void)
{
    int waiting = 0;
    for (int ms = 0; ms < ANSWER_MS && ioctl(STDOUT_FILENO, FIONREAD, &waiting) == 0 && !waiting;
         ms += STEP_MS)
        uv_sleep(STEP_MS);
}

/*
 * ssh reads its input until that ends, and no call lets us type a Ctrl-D. So the terminal is asked
 * a question, in modes that turn its answer into one: '0' wipes the line, and 'n' ends the input.
 * The answer to a second question then stays unread, which shows that the first has come.
 */
static void type_end_of_input(void)
{
    static const char questions[] = ASK_STATUS ASK_IDENTITY;
    struct termios before;
    if (tcgetattr(STDOUT_FILENO, &before) < 0)
        return;
    struct termios modes = before;
    modes.c_lflag = ICANON; /* without signals, which could leave the terminal like this */
    modes.c_cc[VKILL] = '0';
    modes.c_cc[VEOF] = 'n';
    modes.c_cc[VEOL] = 'c';
    if (tcsetattr(STDOUT_FILENO, TCSAFLUSH, &modes) == 0 &&
        write(STDOUT_FILENO, questions, strlen(questions)) > 0) {
        await_answers();
        uv_sleep(SSH_READ_MS);
    }
    tcsetattr(STDOUT_FILENO, TCSAFLUSH, &before);
}

void ssh_pipe_claim_terminal(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    poll(&input, 1, EXEC_MS);
    if (!has_ssh_beside_us())
        return;
    poll(&input, 1, -1);
    if (input.revents == POLLIN) /* and ssh has not ended */
        type_end_of_input();
}
