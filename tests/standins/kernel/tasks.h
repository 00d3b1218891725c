#pragma once

#include "tests/standins/kernel/model.h"

struct state;

struct task {
    struct model_task is;
    enum {
        TASK_UNUSED,
        TASK_BORN, /* and not yet logged */
        TASK_RUNNING,
        TASK_EXITING,
        TASK_GONE,
    } state;
    uint64_t first_tid;
    uint64_t ticks_taken;
    uint64_t unique_id;
    struct model_task later[MODEL_EXEC_LIMIT];
    int later_count, execs;
    bool is_launching; /* dyld has yet to announce its images */
};

/* The user stack of the task's next sample: its length, then its words. */
const uint64_t *task_next_stack(const struct state *state, const struct task *task);

/* The task has been on its CPUs for one more tick. */
void task_tick(struct state *state, struct task *task);

/* Logs the births, execs, launches and exits since the last call. */
void tasks_log_changes(struct state *state);
