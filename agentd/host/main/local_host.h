/*
 * The host of a machine without an agent: a detached process for each session, with a user's key.
 */
#pragma once

#include "common/base/error.h"

/* Forks a host that keeps its evidence in `directory`, and returns a channel to its session. */
int local_host_start(const char *directory, struct error *error);

/* Seals a crashed session with the same key. */
int local_host_seal(const char *directory, const char *session, struct error *error);

/* As recorder_countersign, with that key too. */
int local_host_countersign(const char *directory, const char *session, const char *offered,
                           struct error *error);
