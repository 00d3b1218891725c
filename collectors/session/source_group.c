#include "collectors/session/source_group.h"

#include <stdlib.h>

#include "collectors/session/source_table.h"

struct group_member {
    struct source_group *group;
    const struct source_type *type;
    void *source; /* NULL once it has ended */
};

struct source_group {
    struct sink sink;
    struct group_member members[1 + SOURCE_LIMIT]; /* the leader first */
    bool is_stopping;
    enum stop_mode stop_mode;
    bool has_failed;
    struct error error;
    struct batch *notices; /* made during the start, when the sink may not be called */
};

static bool is_leader(const struct group_member *member)
{
    return member == member->group->members;
}

static void on_batch(void *context, struct batch *batch)
{
    struct source_group *group = ((struct group_member *)context)->group;
    group->sink.batch(group->sink.context, batch);
    if (group->notices)
        group->sink.batch(group->sink.context, group->notices);
    group->notices = NULL;
}

static void on_phase(void *context, const char *text)
{
    const struct group_member *member = context;
    if (is_leader(member))
        member->group->sink.phase(member->group->sink.context, text);
}

static void on_ready(void *context)
{
    const struct group_member *member = context;
    if (is_leader(member) && !member->group->is_stopping)
        member->group->sink.ready(member->group->sink.context);
}

static bool has_running_member(const struct source_group *group)
{
    for (size_t i = 0; i < COUNT_OF(group->members); i++)
        if (group->members[i].source)
            return true;
    return false;
}

static void on_ended(void *context, const struct error *error)
{
    struct group_member *member = context;
    struct source_group *group = member->group;
    member->source = NULL;
    if (is_leader(member)) {
        group->has_failed = error != NULL;
        if (error)
            group->error = *error;
        source_group_stop(group, STOP_FINISH);
    } else if (error) {
        struct batch *batch = batch_new();
        batch_add_notice(batch, "%s", error->text);
        on_batch(member, batch);
    }
    if (has_running_member(group))
        return;
    group->sink.ended(group->sink.context, group->has_failed ? &group->error : NULL);
    batch_free(group->notices);
    free(group);
}

static int start_member(uv_loop_t *loop, struct group_member *member, const struct request *request,
                        struct subject subject, struct error *error)
{
    struct sink sink = {.context = member,
                        .batch = on_batch,
                        .full = member->group->sink.full,
                        .phase = on_phase,
                        .ready = on_ready,
                        .ended = on_ended};
    member->source = member->type->start(loop, request, subject, &sink, error);
    return member->source ? 0 : -1;
}

static void start_monitors(uv_loop_t *loop, struct source_group *group,
                           const struct request *request, struct subject subject)
{
    const struct source_type *const *monitors = source_table_of(request)->monitors;
    for (size_t i = 0; monitors[i]; i++) {
        struct group_member *member = &group->members[1 + i];
        struct error error;
        *member = (struct group_member){.group = group, .type = monitors[i]};
        const struct source_type *partner = member->type->only_beside;
        if ((partner && partner != group->members[0].type) ||
            member->type->probe(request, &error) != 0 ||
            start_member(loop, member, request, subject, &error) == 0)
            continue;
        if (!group->notices)
            group->notices = batch_new();
        batch_add_notice(group->notices, "%s", error.text);
    }
}

struct source_group *source_group_start(uv_loop_t *loop, const struct source_type *leader,
                                        const struct request *request, struct subject subject,
                                        const struct sink *sink, struct error *error)
{
    struct source_group *group = xcalloc(1, sizeof *group);
    group->sink = *sink;
    group->members[0] = (struct group_member){.group = group, .type = leader};
    if (start_member(loop, &group->members[0], request, subject, error) != 0) {
        free(group);
        return NULL;
    }
    if (request->target != TARGET_FILE)
        start_monitors(loop, group, request, subject);
    return group;
}

void source_group_stop(struct source_group *group, enum stop_mode mode)
{
    if (group->is_stopping && (mode == STOP_FINISH || group->stop_mode == STOP_NOW))
        return;
    group->is_stopping = true;
    group->stop_mode = mode;
    for (size_t i = 0; i < COUNT_OF(group->members); i++)
        if (group->members[i].source)
            group->members[i].type->stop(group->members[i].source, mode);
}

bool source_group_is_stopping(const struct source_group *group)
{
    return group->is_stopping;
}

bool source_group_overhear(struct source_group *group, const char *line)
{
    for (size_t i = 0; i < COUNT_OF(group->members); i++) {
        const struct group_member *member = &group->members[i];
        if (member->source && member->type->overhear &&
            member->type->overhear(member->source, line))
            return true;
    }
    return false;
}
