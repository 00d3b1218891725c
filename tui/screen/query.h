/* What the views look at: the range, the zoom and the baseline, and the profiles that follow. */
#pragma once

#include "core/run/time_selection.h"
#include "tui/views/view_context.h"

enum zoom_kind {
    ZOOM_IMAGE,
    ZOOM_THREAD,
    ZOOM_PROCESS,
    ZOOM_KIND_COUNT,
};

struct zoom {
    enum zoom_kind kind;
    char name[96];
};

struct focus {
    struct lens lens;
    struct lens shown_lens; /* as it was at the last query */
    struct filter filter;
    struct zoom zooms[ZOOM_KIND_COUNT]; /* in the order in which they were made */
    size_t zoom_count;

    /* The focus owns these, and the scene borrows them. */
    struct profile *unfiltered, *shown, *previous;
    struct profile *unfiltered_baseline, *baseline;
};

/* Each of the following leaves the scene up to date. The view in front then needs its update. */

/* Asks history again. A `next_refresh` keeps the last profile, to tell what rises and falls. */
void focus_query(struct focus *focus, struct scene *scene, bool next_refresh);

/* After a change to the filter. */
void focus_refilter(struct focus *focus, struct scene *scene);

/* Zooms into the scene's selection, or out if zoomed so already. False if nothing is selected. */
bool focus_toggle_zoom(struct focus *focus, struct scene *scene, enum zoom_kind kind);

/* Takes the profile over. It came from `run`; NULL ends the comparison. */
void focus_set_baseline(struct focus *focus, struct scene *scene, struct profile *profile,
                        const struct run *run);

void focus_release(struct focus *focus);
