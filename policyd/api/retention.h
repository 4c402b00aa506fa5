/* How long shipped logs are kept. The setting is in the database, so replicas agree on it. */
#pragma once

#include "policyd/http/request.h"

/* GET and POST /v1/retention. */
int handle_retention(struct request *request, struct error *error);
int handle_set_retention(struct request *request, struct error *error);

/* A thread that deletes the logs that are due. */
struct sweeper;

#define AUTO_SWEEPER CLEANUP(sweeper_release)

int sweeper_start(struct database *database, struct sweeper **sweeper, struct error *error);

/* Stops and frees `*sweeper`, and sets it to NULL. */
void sweeper_release(struct sweeper **sweeper);
