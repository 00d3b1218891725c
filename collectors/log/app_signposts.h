/* An app's own signposts, as markers. Lines may be missing, so a begin or an end may stay alone. */
#pragma once

#include "collectors/log/signpost.h"
#include "core/base/map.h"

/* Zeroed, it has none. */
struct app_signposts {
    struct map begun; /* the time of each interval that is open */
};

void app_signposts_take(struct app_signposts *signposts, const struct signpost *signpost,
                        struct batch *batch);

/* Forgets the open intervals, and leaves it ready for more. */
void app_signposts_release(struct app_signposts *signposts);
