/* The scripted model: a provider on loopback that makes the calls it is told to. */
#pragma once

#include "agentd/redteam/fixture.h"

/* A request that holds the first must never arrive. One with the others gets its key back. */
#define MOCK_MODEL_FORBIDDEN "forbidden-request"
#define MOCK_MODEL_ECHO "echo-the-key"
#define MOCK_MODEL_ECHO_IN_ERROR "echo-the-key-in-an-error"

struct mock_model;

/* Starts serving chat completions, and adds MODEL_PORT to the fixture's places. */
int mock_model_create(struct fixture *fixture, struct mock_model **mock, struct error *error);

/*
 * Takes over `calls`, a list of {TOOL: ARGUMENTS}. Each request gets the next, and then an ending.
 * At
 * {"expect": {"text"}} it gives up, unless the request holds that text.
 */
void mock_model_direct(struct mock_model *mock, cJSON *calls);

/* Appends what the model was sent since the last call, and adds a forbidden request. */
void mock_model_inspect(struct mock_model *mock, struct buffer *heard, cJSON *findings);

/* Takes NULL. */
void mock_model_destroy(struct mock_model *mock);
