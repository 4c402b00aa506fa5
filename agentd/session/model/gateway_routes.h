/* The routes that the gateway passes, and how each words an error. Nothing here does I/O. */
#pragma once

#include "agentd/session/model/reply.h"

struct api_route {
    const char *path; /* Below /v1/, and below the provider's base URL. */
    enum protocol protocol;
    bool is_free; /* No model runs. */
};

/* The route of a request's target, whatever its query, or NULL. */
const struct api_route *api_find_route(const char *target);

/* An error's body, as the protocol's clients expect it for this HTTP status. */
NEVER_NULL cJSON *api_error(enum protocol protocol, long status, const char *message);
