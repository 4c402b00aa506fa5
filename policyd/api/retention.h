/* How long shipped logs are kept. The setting is in the database, so replicas agree on it. */
#pragma once

#include "policyd/http/request.h"

/* GET and POST /v1/retention. */
int handle_retention(struct request *request, struct error *error);
int handle_set_retention(struct request *request, struct error *error);

/* The body of the server's `retention` thread, which deletes the logs that are due. */
void *retention_run(void *context);
