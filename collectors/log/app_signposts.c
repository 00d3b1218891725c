#include "collectors/log/app_signposts.h"

#include <string.h>

#include "core/base/hash.h"

enum {
    OPEN_LIMIT = 16384, /* past this, most are intervals whose ends were dropped */
    LABEL_LIMIT = 256,
};

static uint64_t key_of(const struct signpost *signpost)
{
    uint64_t key = hash_pair(hash_text(signpost->subsystem), hash_text(signpost->category));
    key = hash_pair(hash_pair(key, hash_text(signpost->name)), signpost->id);
    return hash_pair(hash_pair(key, (uint64_t)signpost->pid),
                     signpost->is_thread_scoped ? signpost->tid : 0);
}

void app_signposts_take(struct app_signposts *signposts, const struct signpost *signpost,
                        struct batch *batch)
{
    int64_t start_ns = signpost->time_ns;
    if (signpost->type == SIGNPOST_BEGIN) {
        if (signposts->begun.count == OPEN_LIMIT)
            app_signposts_release(signposts);
        map_put(&signposts->begun, key_of(signpost), (uint64_t)start_ns);
        return;
    }
    if (signpost->type == SIGNPOST_END) {
        start_ns = (int64_t)map_get(&signposts->begun, key_of(signpost));
        map_put(&signposts->begun, key_of(signpost), 0);
    }
    if (start_ns == 0 || start_ns > signpost->time_ns)
        return;
    batch_add(batch, EVENT_MARKER, start_ns, signpost->time_ns - start_ns)->marker =
        (struct marker_event){
            .kind = MARKER_SIGNPOST,
            .source = MARKED_BY_LOG,
            .pid = signpost->pid,
            .tid = signpost->tid,
            .label =
                arena_text(&batch->arena, signpost->name, strnlen(signpost->name, LABEL_LIMIT)),
        };
}

void app_signposts_release(struct app_signposts *signposts)
{
    map_release(&signposts->begun);
}
