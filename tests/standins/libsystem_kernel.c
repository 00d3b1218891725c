/* The wrappers of the stackshot call: after XNU's libsyscall/wrappers/stackshot.c. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

/* Callers find these by name, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

struct config {
    int pid;
    uint64_t flags;
    void *buffer;
    uint32_t size;
};

/* The model sets this. It returns an errno value, or 0 and a buffer to free. */
int (*standin_stackshot)(int pid, uint64_t flags, void **buffer, uint32_t *size);

struct config *stackshot_config_create(void)
{
    struct config *config = calloc(1, sizeof *config);
    if (config)
        config->pid = -1;
    return config;
}

int stackshot_config_set_pid(struct config *config, int pid)
{
    if (config)
        config->pid = pid;
    return config ? 0 : EINVAL;
}

int stackshot_config_set_flags(struct config *config, uint64_t flags)
{
    if (config)
        config->flags = flags;
    return config ? 0 : EINVAL;
}

int stackshot_capture_with_config(struct config *config)
{
    if (!config || config->buffer)
        return EINVAL;
    return standin_stackshot(config->pid, config->flags, &config->buffer, &config->size);
}

void *stackshot_config_get_stackshot_buffer(const struct config *config)
{
    return config ? config->buffer : NULL;
}

uint32_t stackshot_config_get_stackshot_size(const struct config *config)
{
    return config && config->buffer ? config->size : UINT32_MAX;
}

int stackshot_config_dealloc(struct config *config)
{
    if (!config)
        return EINVAL;
    free(config->buffer);
    free(config);
    return 0;
}
