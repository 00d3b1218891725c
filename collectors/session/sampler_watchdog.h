/* Notices a sampler that runs and yields nothing, though its target is plainly busy. */
#pragma once

#include "collectors/request.h"
#include "core/events/batch.h"

/* Zero it whenever a sampler starts. */
struct sampler_watchdog {
    bool has_samples;
    int64_t checked_ns;     /* when sampler_watchdog_note_cpu() was last called */
    int64_t cpu_ns;         /* and what it was told */
    int64_t busy_from_ns;   /* the target has been busy ever since; 0 if it is idle */
    int64_t unseen_ns;      /* how much of that time the sampler claims to have covered */
    int64_t machine_cpu_ns; /* added up from core readings, to stand for a whole-machine target */
};

void sampler_watchdog_hear(struct sampler_watchdog *watchdog, const struct batch *batch);

/* To be called a few times a second with the target's CPU time so far, or -1 if that is unknown. */
void sampler_watchdog_note_cpu(struct sampler_watchdog *watchdog, int64_t now_ns, int64_t cpu_ns);

bool sampler_watchdog_is_suspect(const struct sampler_watchdog *watchdog,
                                 const struct request *request);
