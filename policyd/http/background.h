/* A thread that works until its `stop_fd` becomes readable. */
#pragma once

#include "common/base/error.h"

#include <pthread.h>
#include <stdbool.h>

/* `{0}` is not running. */
struct background {
    pthread_t thread;
    int stop_fd;
    bool running;
};

int background_start(struct background *background, void *(*run)(void *), void *context,
                     struct error *error);

/* Asks the thread to end, and waits for it. */
void background_stop(struct background *background);
