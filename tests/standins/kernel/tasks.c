/* The life of a task, and what it makes the kernel log: after kern_exec.c and kern_exit.c. */
#include "tests/standins/kernel/tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standins/kernel/dyld.h"

enum {
    MOST_WORDS = 256,
    IDLE_TID = 100,
    TIDS_PER_PROGRAM = 100,
};

/* Each stack is its length, then its words. */
static struct stacks {
    char path[MODEL_PATH_SIZE];
    struct buffer words;
    size_t next;
    uint64_t slid[1 + MOST_WORDS]; /* the last one that was asked for */
} loaded[MODEL_TASK_LIMIT];

static void load_stacks(struct stacks *stacks, const char *path)
{
    buffer_release(&stacks->words);
    *stacks = (struct stacks){0};
    snprintf(stacks->path, sizeof stacks->path, "%s", path);
    FILE *file = fopen(path, "r");
    if (!file)
        abort();
    for (char line[8192]; fgets(line, sizeof line, file);) {
        uint64_t words[1 + MOST_WORDS] = {0};
        for (char *next = line; *next && *next != '\n' && words[0] < MOST_WORDS;)
            words[++words[0]] = strtoull(next, &next, 16);
        buffer_add(&stacks->words, words, (1 + words[0]) * sizeof *words);
    }
    fclose(file);
}

const uint64_t *task_next_stack(const struct state *state, const struct task *task)
{
    static const uint64_t plain[] = {4, 0x104001000, 0x104002004, 0, 0x104002004};
    struct stacks *stacks = &loaded[task - state->tasks];
    static const uint64_t in_dyld[] = {3, MODEL_DYLD_ADDRESS + 0x1000, 0, 0};
    if (task->is_launching)
        return in_dyld;
    if (!task->is.stacks[0])
        return plain;
    if (strcmp(stacks->path, task->is.stacks) != 0)
        load_stacks(stacks, task->is.stacks);
    const uint64_t *stack = (const uint64_t *)(const void *)stacks->words.data + stacks->next;
    stacks->next = (stacks->next + 1 + stack[0]) % (stacks->words.size / sizeof *stack);
    for (uint64_t i = 0; i <= stack[0]; i++)
        stacks->slid[i] = dyld_slide(task, stack[i]);
    return stacks->slid;
}

void task_tick(const struct state *state, struct task *task, uint64_t ticks)
{
    task->running += ticks;
    task->last_run = state->clock;
    task->ticks_taken++;
    task->is.ticks -= task->is.ticks > 0;
}

static void say_name(struct script *script, uint32_t debugid, const struct task *task)
{
    uint64_t words[4];
    memcpy(words, task->is.name, sizeof words);
    say(script, debugid, words[0], words[1], words[2], words[3]);
}

static void say_new_thread(struct script *script, const struct task *task, uint64_t tid,
                           bool is_for_exec)
{
    say(script, 0x07000004, tid, (uint64_t)task->is.pid, is_for_exec, task->unique_id);
    say_name(script, 0x07010004, task);
}

/* The records are made to bear the id of the program's first thread. */
static void say_exec(struct script *script, struct task *task)
{
    script->tid = task->first_tid;
    say(script, 0x07000008, (uint64_t)task->is.pid, 0, 0, 0);
    say_name(script, 0x07010008, task);
    for (int i = 1; i < task_thread_count(task); i++)
        say_new_thread(script, task, task->first_tid + i, false);
    task->is_launching = true;
}

static void say_birth(const struct state *state, struct script *script, struct task *task)
{
    script->tid = 0;
    for (const struct task *other = state->tasks; other < state->tasks + MODEL_TASK_LIMIT; other++)
        if (other->state >= TASK_RUNNING && other->is.pid == task->is.parent_pid)
            script->tid = other->first_tid;
    say_new_thread(script, task, task->first_tid, false);
    say_exec(script, task);
}

static void say_exit(struct script *script, const struct task *task)
{
    for (int64_t i = task_thread_count(task) - 1; i >= 0; i--) {
        script->tid = task->first_tid + i;
        say(script, 0x07000010, (uint64_t)task->is.pid, task->unique_id, 0, 0);
        if (i == 0)
            say_name(script, 0x0701000c, task);
        script->tid = IDLE_TID;
        say(script, 0x0700000c, task->first_tid + i, 0, 0, 0);
    }
}

/* An exec makes a new task with a new thread. The old one then exits under the same pid. */
static void exec_next(struct script *script, struct task *task)
{
    const struct task old = *task;
    script->tid = old.first_tid;
    task->first_tid += TIDS_PER_PROGRAM;
    say_new_thread(script, task, task->first_tid, true);
    task->is = old.later[task->execs++];
    task->ticks_taken = 0;
    say_exec(script, task);
    say_exit(script, &old);
}

static void log_life(struct state *state, struct task *task)
{
    struct script script = {0};
    if (task->state == TASK_BORN)
        say_birth(state, &script, task);
    else if (task->state == TASK_EXITING)
        say_exit(&script, task);
    else
        exec_next(&script, task);
    task->state += task->state != TASK_RUNNING;
    log_scripts(state, &script, 1);
}

void tasks_log_changes(struct state *state)
{
    for (struct task *task = state->tasks; task < state->tasks + MODEL_TASK_LIMIT; task++) {
        bool must_exec = task->is.ticks == 0 && task->execs < task->later_count;
        if (task->state == TASK_BORN || task->state == TASK_EXITING || must_exec)
            log_life(state, task);
        if (!task->is_launching || (int64_t)task->ticks_taken < task->is.dyld_ticks)
            continue;
        task->is_launching = false;
        dyld_announce(state, task);
        if (task->is.deleted)
            unlink(task->is.image);
    }
}
