/* A thread that its owner ends: the thread waits on `stop` besides its work, and then returns. */
#pragma once

#include "common/base/error.h"

#include <pthread.h>

struct thread {
    pthread_t id;
    int stop; /* Readable from thread_stop on. */
    bool running;
};

/* Sets `stop` and `running` before the thread runs. */
int thread_start(struct thread *thread, void *(*run)(void *context), void *context,
                 struct error *error);

/* Makes `stop` readable and waits for the thread. It does nothing to one that is not running. */
void thread_stop(struct thread *thread);
