/*
 * What Metal's performance HUD logs about once a second:
 *
 *     2026-09-27 09:54:19.058 app[6010:17016402] metal-HUD: 19,8.53,101.80,16.67,0.02,16.67,0.01
 *
 * After a frame counter and two figures about memory, each pair is a frame's interval and GPU time
 * in milliseconds.
 */
#pragma once

#include "collectors/frames/cadence.h"

struct hud {
    struct cadence cadence;
    int32_t pid; /* these three are of the last line */
    double counter;
    int64_t end_ns;
};

/* One instant on both clocks. */
struct arrival {
    int64_t now_ns;
    int64_t wall_ns; /* since 1970 */
};

void hud_init(struct hud *hud, double fps, int64_t start_ns);

/* Returns false if the line is not the HUD's. */
bool hud_add_line(struct hud *hud, const char *line, struct arrival arrival, struct batch *batch);

/* Every line up to this time has been added, so a frame may be overdue. */
void hud_note_time(struct hud *hud, int64_t now_ns, struct batch *batch);
