/* Changing the real repository. Each function that does so takes the gate's permit. */
#pragma once

#include "agentd/session/apply/replay.h"
#include "agentd/session/gate/gate.h"

/* Why the branch cannot take the work as it stands, as a phrase, or NULL. It only reads. */
int land_find_obstacle(const struct work *work, const struct replay *replay, char **obstacle,
                       struct error *error);

/* Copies the quarantine's git-lfs objects into the repository. */
int land_large_files(const struct permit *permit, const struct work *work, struct error *error);

/* Copies the commits up to `tip`, with their git-lfs objects, and points `ref` at them. */
int land_ref(const struct permit *permit, const struct work *work, const char *tip, const char *ref,
             struct error *error);

/*
 * Moves the checked-out branch forward to `tip`, which has landed, and updates the working files.
 * It changes nothing if that would overwrite any file of the developer's, even an ignored one.
 */
int land_integrate(const struct permit *permit, const struct work *work, const char *tip,
                   struct error *error);
