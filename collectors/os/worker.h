/* Threads for what would block the loop. */
#pragma once

#include <pthread.h>

/*
 * Starts a thread that blocks every signal but those of its own crash, and has an 8 MB stack, where
 * macOS would give 512 KB. The caller joins it. Aborts if there is no memory for one.
 */
pthread_t worker_start(void *(*work)(void *argument), void *argument);
