#include "collectors/session/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collectors/session/symbolize_queue.h"
#include "core/base/hash.h"
#include "core/base/map.h"

enum {
    NOTICES_REMEMBERED = 1024,
};

struct journal {
    const struct request *request;
    struct run *run;
    const struct session_hooks *hooks;
    void (*emptied)(void *context);
    void *context;
    struct symbolize_queue *queue;

    unsigned starts; /* of a sampler */
    int64_t end_ns;  /* 0 while one is at work */
    bool has_finished;
    struct map notices; /* from a text's hash to the start that first gave it */
};

/* Each run of --repeat starts its sources afresh, and they would all say the same again. */
static bool is_news(struct journal *journal, const char *notice)
{
    uint64_t key = hash_text(notice), start = map_get(&journal->notices, key);
    if (!start && journal->notices.count < NOTICES_REMEMBERED)
        map_put(&journal->notices, key, journal->starts);
    return !start || start == journal->starts;
}

static void take(void *context, const struct batch *batch)
{
    struct journal *journal = context;
    const struct session_hooks *hooks = journal->hooks;
    run_add(journal->run, batch);
    for (size_t i = 0; i < batch->event_count && hooks->notice; i++)
        if (batch->events[i].kind == EVENT_NOTICE && is_news(journal, batch->events[i].notice))
            hooks->notice(hooks->context, batch->events[i].notice);
    if (hooks->batch)
        hooks->batch(hooks->context, batch);
    if (symbolize_queue_is_empty(journal->queue))
        journal->emptied(journal->context);
}

struct journal *journal_open(uv_loop_t *loop, const struct request *request, struct run *run,
                             const struct session_hooks *hooks, void (*emptied)(void *context),
                             void *context)
{
    struct journal *journal = xmalloc(sizeof *journal);
    *journal = (struct journal){
        .request = request, .run = run, .hooks = hooks, .emptied = emptied, .context = context};
    journal->queue = symbolize_queue_new(loop, request, take, journal);
    return journal;
}

void journal_add(struct journal *journal, struct batch *batch)
{
    symbolize_queue_add(journal->queue, batch);
}

void journal_notice(struct journal *journal, const char *format, ...)
{
    struct error notice;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice.text, sizeof notice.text, format, arguments);
    va_end(arguments);
    struct batch *batch = batch_new();
    batch_add_notice(batch, "%s", notice.text);
    journal_add(journal, batch);
}

void journal_state_target(struct journal *journal, const struct target *target)
{
    static const enum scope scopes[] = {
        [TARGET_MACHINE] = SCOPE_MACHINE,
        [TARGET_PROCESS] = SCOPE_ATTACHED,
        [TARGET_COMMAND] = SCOPE_LAUNCHED,
        [TARGET_FILE] = SCOPE_UNKNOWN,
    };
    struct batch *batch = batch_new();
    batch_add_fact(batch, FACT_SCOPE, NULL, scopes[journal->request->target]);
    if (target->name[0])
        batch_add_fact(batch, FACT_TARGET, target->name, target->pid);
    if (target->runs)
        batch_add_fact(batch, FACT_RUNS, NULL, target->runs);
    journal_add(journal, batch);
}

static void state_start(struct journal *journal)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    struct batch *batch = batch_new();
    batch_add_fact(batch, FACT_START, NULL, os_now_ns());
    batch_add_fact(batch, FACT_WALL_CLOCK, NULL, wall.tv_sec * NS_PER_S + wall.tv_nsec);
    journal_add(journal, batch);
}

void journal_begin_sampling(struct journal *journal, const struct target *target)
{
    if (journal->starts++ == 0)
        state_start(journal);
    journal->end_ns = 0;
    journal_state_target(journal, target);
}

void journal_end_sampling(struct journal *journal)
{
    if (!journal->end_ns)
        journal->end_ns = os_now_ns();
}

bool journal_is_full(const struct journal *journal)
{
    return symbolize_queue_is_full(journal->queue);
}

bool journal_is_empty(const struct journal *journal)
{
    return symbolize_queue_is_empty(journal->queue);
}

void journal_hurry(struct journal *journal)
{
    symbolize_queue_hurry(journal->queue);
}

bool journal_finish(struct journal *journal)
{
    if (journal->has_finished)
        return true;
    journal->has_finished = true;
    struct batch *batch = batch_new();
    batch->complete_ns = journal->run->seen.end_ns;
    /* A file states its own times, and a run that never sampled has none. */
    if (journal->starts) {
        if (journal->end_ns > batch->complete_ns)
            batch->complete_ns = journal->end_ns;
        batch_add_fact(batch, FACT_END, NULL, batch->complete_ns);
    }
    journal_add(journal, batch);
    return false;
}

void journal_close(struct journal *journal)
{
    symbolize_queue_close(journal->queue);
    map_release(&journal->notices);
    free(journal);
}
