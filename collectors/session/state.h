/*
 * A session's state has three parts, since any pause or sampler state can meet any stage.
 * Callbacks and session_ functions set them; advance() reads them, and acts.
 */
#pragma once

/* It only moves down this list. The session ends from either of the last two. */
enum session_stage {
    STAGE_RUNNING,   /* follows the target, and starts a sampler for each of its processes */
    STAGE_FINISHING, /* after STOP_FINISH: drains the sources, then the queue, then ends the target
                      */
    STAGE_ABORTING,  /* after STOP_NOW: ends the target at once, and soon discards queued samples */
};

enum pause_state {
    PAUSE_NONE,
    PAUSE_REQUESTED, /* by session_pause(); the sampler is stopping, and none is started */
    PAUSE_REACHED,   /* the `paused` hook has been called; session_resume() leaves either */
};

/* A source group exists in STARTING, READY and RESTARTING. Its end leads to IDLE or SAW_EXIT. */
enum sampler_state {
    SAMPLER_IDLE,       /* one is started as soon as the target is there */
    SAMPLER_STARTING,   /* until the sink's `ready`; a launched command is still held */
    SAMPLER_READY,      /* samples flow */
    SAMPLER_RESTARTING, /* stopping for a fallback or after a pause; its error does not count */
    SAMPLER_SAW_EXIT,   /* it ended unasked, so none is started until we too see the target gone */
};
