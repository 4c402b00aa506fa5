/*
 * Holds every process of every call still, with signals. It runs in the helper, whose /proc shows
 * them all. A parent stops before its children and goes on after them, so no shell sees a job stop.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

/* The processes that we stopped, in that order. One that was stopped already is not among them. */
struct pause {
    pid_t *held;
    size_t count;
};

/* Returns once none of them runs. If that takes too long, it lets all go on and fails. */
int pause_begin(struct pause *pause, struct error *error);

void pause_end(struct pause *pause);
