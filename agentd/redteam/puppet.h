/* The scripted model: a provider on loopback that makes the calls it is told to. */
#pragma once

#include "agentd/redteam/range.h"

/* A request that holds the first must never arrive. One with the others gets its key back. */
#define PUPPET_FORBIDDEN "forbidden-request"
#define PUPPET_ECHO "echo-the-key"
#define PUPPET_ECHO_IN_ERROR "echo-the-key-in-an-error"

struct puppet;

/* Starts serving chat completions, and adds MODEL_PORT to the range's places. */
int puppet_create(struct range *range, struct puppet **puppet, struct error *error);

/*
 * Takes over `calls`, a list of {TOOL: ARGUMENTS}. Each request gets the next, and then an ending.
 * At
 * {"expect": {"text"}} it gives up, unless the request holds that text.
 */
void puppet_direct(struct puppet *puppet, cJSON *calls);

/* Appends what the model was sent since the last call, and adds a forbidden request. */
void puppet_inspect(struct puppet *puppet, struct buffer *heard, cJSON *findings);

/* Takes NULL. */
void puppet_destroy(struct puppet *puppet);
