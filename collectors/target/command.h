/*
 * One run of a launched command, in a process group of its own. It starts held. A second process,
 * the supervisor, ends the group when told to, or as soon as xctop itself is gone.
 */
#pragma once

#include "collectors/target/target.h"

/* How the launch helper is told what to do; collectors/target/launch_helper.c has the rest. */
#define LAUNCH_RUN "run"
#define LAUNCH_RUN_AGAIN "run-again"
#define LAUNCH_SUPERVISE "supervise"
#define LAUNCH_VARIABLE "XCTOP_LAUNCH_%zu"

/* All of it outlives the command. */
struct command_plan {
    const char *xctop;              /* this program's path */
    const char **argv;              /* xctop, HELPER_LAUNCH, LAUNCH_RUN and so on */
    const char *const *environment; /* the command's variables, wrapped in LAUNCH_VARIABLE */
    const char *feed_path;          /* for the supervisor to remove if xctop cannot; or "" */
    bool offers_lines;              /* stderr goes to `overhear` first */
    struct target_hooks hooks;
};

struct command;

/* `input` is its standard input, which is closed here; or 0 for /dev/null. */
struct command *command_start(uv_loop_t *loop, const struct command_plan *plan, int input,
                              struct error *error);

/* PRESENCE_HERE from when it is held; PRESENCE_FAILED if it never got that far. */
enum presence command_presence(const struct command *command, struct error *error);

int command_pid(const struct command *command);

/* After PRESENCE_GONE: its status, with 128 added to a signal. */
int command_status(const struct command *command);

/* After PRESENCE_GONE: whether no signal, and no command_end(), ended it. */
bool command_ended_itself(const struct command *command);

/* For how long it has run so far, without the hold and any suspension. */
int64_t command_run_time_ns(const struct command *command);

void command_release(struct command *command);
void command_suspend(struct command *command);

/* Ends the group. Returns true once that is done, and has then freed the command. */
bool command_end(struct command *command);
