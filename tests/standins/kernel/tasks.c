/* The life of a task, and what it makes the kernel log: after kern_exec.c and kern_exit.c. */
#include "tests/standins/kernel/tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/standins/kernel/script.h"

enum {
    MOST_WORDS = 256,
    IDLE_TID = 100,
};

/* Each stack is its length, then its words. */
static struct stacks {
    char path[MODEL_PATH_SIZE];
    struct buffer words;
    size_t next;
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
    if (!task->is.stacks[0])
        return plain;
    if (strcmp(stacks->path, task->is.stacks) != 0)
        load_stacks(stacks, task->is.stacks);
    const uint64_t *stack = (const uint64_t *)(const void *)stacks->words.data + stacks->next;
    stacks->next = (stacks->next + 1 + stack[0]) % (stacks->words.size / sizeof *stack);
    return stack;
}

void task_tick(struct state *state, struct task *task)
{
    (void)state;
    task->ticks_taken++;
    task->is.ticks -= task->is.ticks > 0;
}

static void say_name(struct script *script, uint32_t debugid, const struct task *task)
{
    uint64_t words[4];
    memcpy(words, task->is.name, sizeof words);
    say(script, debugid, words[0], words[1], words[2], words[3]);
}

/* As dyld reports an image. The UUID is left out. */
static void say_image(struct script *script, const char *path)
{
    const uint64_t id = 0x70ac000000000001;
    uint64_t words[2 + MODEL_PATH_SIZE / 8 + 4] = {0x1f050000, id};
    size_t size = 16 + strlen(path);
    memcpy(words + 2, path, size - 16);
    for (size_t at = 0; at * 8 < size; at += 4)
        say(script, 0x07010000 | (at ? 0 : START) | ((at + 4) * 8 >= size ? END : 0), words[at],
            words[at + 1], words[at + 2], words[at + 3]);
    struct stat file = {0};
    stat(path, &file);
    say(script, 0x1f050000, 0, 0, MODEL_IMAGE_ADDRESS, 0);
    say(script, 0x1f050004, file.st_ino, id, 0x0100000c, 0);
    say(script, 0x07010000 | START | END, 0x1f050000, id, 0, 0);
}

static void say_birth(const struct state *state, struct script *script, const struct task *task)
{
    uint64_t pid = (uint64_t)task->is.pid;
    script->tid = 0;
    for (const struct task *other = state->tasks; other < state->tasks + MODEL_TASK_LIMIT; other++)
        if (other->state >= TASK_RUNNING && other->is.pid == task->is.parent_pid)
            script->tid = other->first_tid;
    for (int i = 0; i < task->is.threads; i++) {
        say(script, 0x07000004, task->first_tid + i, pid, 0, task->first_tid);
        say_name(script, 0x07010004, task);
        script->tid = task->first_tid;
        if (i > 0)
            continue;
        say(script, 0x07000008, pid, 0, 0, 0);
        say_name(script, 0x07010008, task);
        if (task->is.image[0])
            say_image(script, task->is.image);
    }
}

static void say_exit(struct script *script, const struct task *task)
{
    for (int64_t i = task->is.threads - 1; i >= 0; i--) {
        script->tid = task->first_tid + i;
        say(script, 0x07000010, (uint64_t)task->is.pid, task->first_tid, 0, 0);
        if (i == 0)
            say_name(script, 0x0701000c, task);
        script->tid = IDLE_TID;
        say(script, 0x0700000c, task->first_tid + i, 0, 0, 0);
    }
}

void tasks_log_changes(struct state *state)
{
    for (struct task *task = state->tasks; task < state->tasks + MODEL_TASK_LIMIT; task++) {
        if (task->state != TASK_BORN && task->state != TASK_EXITING)
            continue;
        struct script script = {0};
        if (task->state == TASK_BORN)
            say_birth(state, &script, task);
        else
            say_exit(&script, task);
        task->state++;
        log_scripts(state, &script, 1);
    }
}
