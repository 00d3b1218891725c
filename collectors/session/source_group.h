/* A sampler and the monitors beside it, which start and end together as if they were one source. */
#pragma once

#include "collectors/source.h"

struct source_group;

/*
 * As source_type.start. `phase`, `ready` and the error in `ended` are the leader's; `ended` comes
 * when the last member has. A file has no monitors.
 */
struct source_group *source_group_start(uv_loop_t *loop, const struct source_type *leader,
                                        const struct request *request, struct subject subject,
                                        const struct sink *sink, struct error *error);

/* Passes on only what is news: the first stop, and STOP_NOW after STOP_FINISH. */
void source_group_stop(struct source_group *group, enum stop_mode mode);

bool source_group_is_stopping(const struct source_group *group);

/* Offers a line of the launched command's stderr to each member; true if one took it. */
bool source_group_overhear(struct source_group *group, const char *line);
