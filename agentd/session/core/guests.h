/*
 * Lets other threads make calls in the agent's sandbox, for `chock shell`. The sandbox belongs to
 * the session's main thread, and releasing it first sends every guest away.
 */
#pragma once

#include "agentd/session/core/confinement.h"

#include <pthread.h>

struct guests {
    pthread_mutex_t lock;
    pthread_cond_t left;
    bool are_welcome;
    size_t count;

    /* For a guest to read, between guests_enter and guests_leave. */
    struct session_confinement confinement;
    int closing; /* Readable once the guest must leave. */
};

#define GUESTS_INITIALIZER \
    ((struct guests){.lock = PTHREAD_MUTEX_INITIALIZER, .left = PTHREAD_COND_INITIALIZER})

/* Until that sandbox is released. One sandbox is open to guests at a time. */
void guests_welcome(struct guests *guests, const struct session_confinement *confinement);

/* False if there is no sandbox to enter. */
bool guests_enter(struct guests *guests);
void guests_leave(struct guests *guests);
