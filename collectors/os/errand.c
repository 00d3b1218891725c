#include "collectors/os/errand.h"

#include <stdlib.h>

#include "collectors/os/worker.h"
#include "core/base/alloc.h"

struct errand {
    uv_async_t finished;
    pthread_t thread;
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
};

static void *run(void *argument)
{
    struct errand *errand = argument;
    errand->work(errand->context);
    uv_async_send(&errand->finished);
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void on_finished(uv_async_t *finished)
{
    struct errand *errand = finished->data;
    pthread_join(errand->thread, NULL);
    uv_close((uv_handle_t *)finished, on_closed);
    errand->done(errand->context);
}

void errand_run(uv_loop_t *loop, void (*work)(void *context), void (*done)(void *context),
                void *context)
{
    struct errand *errand = xmalloc(sizeof *errand);
    *errand = (struct errand){.work = work, .done = done, .context = context};
    uv_async_init(loop, &errand->finished, on_finished);
    errand->finished.data = errand;
    errand->thread = worker_start(run, errand);
}
