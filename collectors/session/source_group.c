#include "collectors/session/source_group.h"

#include <stdlib.h>

static const struct source_type *const monitors[] = {
    &cpu_source,
    &frame_feed_source,
    &metal_hud_source,
};

struct member {
    struct crew *crew;
    const struct source_type *type;
    void *source; /* NULL once it has ended */
};

struct crew {
    struct sink sink;
    struct member members[1 + COUNT_OF(monitors)]; /* the leader first */
    bool is_stopping;
    enum stop_mode stop_mode;
    bool has_failed;
    struct error error;
    struct batch *notices; /* made during the start, when the sink may not be called */
};

static bool is_leader(const struct member *member)
{
    return member == member->crew->members;
}

static void on_batch(void *context, struct batch *batch)
{
    struct crew *crew = ((struct member *)context)->crew;
    crew->sink.batch(crew->sink.context, batch);
    if (crew->notices)
        crew->sink.batch(crew->sink.context, crew->notices);
    crew->notices = NULL;
}

static bool is_full(void *context)
{
    const struct crew *crew = ((struct member *)context)->crew;
    return crew->sink.is_full(crew->sink.context);
}

static void on_phase(void *context, const char *text)
{
    const struct member *member = context;
    if (is_leader(member))
        member->crew->sink.phase(member->crew->sink.context, text);
}

static void on_ready(void *context)
{
    const struct member *member = context;
    if (is_leader(member) && !member->crew->is_stopping)
        member->crew->sink.ready(member->crew->sink.context);
}

static bool is_at_work(const struct crew *crew)
{
    for (size_t i = 0; i < COUNT_OF(crew->members); i++)
        if (crew->members[i].source)
            return true;
    return false;
}

static void on_ended(void *context, const struct error *error)
{
    struct member *member = context;
    struct crew *crew = member->crew;
    member->source = NULL;
    if (is_leader(member)) {
        crew->has_failed = error != NULL;
        if (error)
            crew->error = *error;
        crew_stop(crew, STOP_FINISH);
    } else if (error) {
        struct batch *batch = batch_new();
        batch_add_notice(batch, "%s", error->text);
        on_batch(member, batch);
    }
    if (is_at_work(crew))
        return;
    crew->sink.ended(crew->sink.context, crew->has_failed ? &crew->error : NULL);
    batch_free(crew->notices);
    free(crew);
}

static int start_member(uv_loop_t *loop, struct member *member, const struct request *request,
                        struct subject subject, struct error *error)
{
    struct sink sink = {member, on_batch, is_full, on_phase, on_ready, on_ended};
    member->source = member->type->start(loop, request, subject, &sink, error);
    return member->source ? 0 : -1;
}

static void start_monitors(uv_loop_t *loop, struct crew *crew, const struct request *request,
                           struct subject subject)
{
    for (size_t i = 0; i < COUNT_OF(monitors); i++) {
        struct member *member = &crew->members[1 + i];
        struct error error;
        *member = (struct member){crew, monitors[i]};
        if (member->type->probe(request, &error) != 0 ||
            start_member(loop, member, request, subject, &error) == 0)
            continue;
        if (!crew->notices)
            crew->notices = batch_new();
        batch_add_notice(crew->notices, "%s", error.text);
    }
}

struct crew *crew_start(uv_loop_t *loop, const struct source_type *leader,
                        const struct request *request, struct subject subject,
                        const struct sink *sink, struct error *error)
{
    struct crew *crew = xcalloc(1, sizeof *crew);
    crew->sink = *sink;
    crew->members[0] = (struct member){crew, leader};
    if (start_member(loop, &crew->members[0], request, subject, error) != 0) {
        free(crew);
        return NULL;
    }
    if (request->target != TARGET_FILE)
        start_monitors(loop, crew, request, subject);
    return crew;
}

void crew_stop(struct crew *crew, enum stop_mode mode)
{
    if (crew->is_stopping && (mode == STOP_FINISH || crew->stop_mode == STOP_NOW))
        return;
    crew->is_stopping = true;
    crew->stop_mode = mode;
    for (size_t i = 0; i < COUNT_OF(crew->members); i++)
        if (crew->members[i].source)
            crew->members[i].type->stop(crew->members[i].source, mode);
}

bool crew_is_stopping(const struct crew *crew)
{
    return crew->is_stopping;
}

bool crew_overhear(struct crew *crew, const char *line)
{
    for (size_t i = 0; i < COUNT_OF(crew->members); i++) {
        const struct member *member = &crew->members[i];
        if (member->source && member->type->overhear &&
            member->type->overhear(member->source, line))
            return true;
    }
    return false;
}
