/* A stored release, read back for display. It was verified when it was published. */
#pragma once

#include "common/tuf/client.h"
#include "policyd/http/request.h"

/*
 * Reads the release that the parameter "release" names, or else the latest, with all its ceilings.
 * Refuses with 404 if there is none. The caller finishes `release` either way.
 */
int release_load_requested(struct request *request, struct tuf_release *release,
                           struct error *error);

/* Reads the release of a row that has its `content`. The caller finishes `release` either way. */
int release_load(struct database *database, const cJSON *row, struct tuf_release *release,
                 struct error *error);
