/* The updates that missed their deadlines, by AppKit's own verdict. It logs them from macOS 26. */
#pragma once

#include "collectors/log/signpost.h"
#include "core/base/map.h"

/* Zero it, and set the first two if the user has given the rate. */
struct appkit {
    int64_t period_ns; /* 0 until it is known */
    bool is_period_given;

    struct map votes;     /* for each display period */
    struct map deadlines; /* of the next update, by pid */
};

/* Takes a signpost of com.apple.AppKit. Returns whether it was an update. */
bool appkit_take(struct appkit *appkit, const struct signpost *signpost, struct batch *batch);
void appkit_release(struct appkit *appkit);
