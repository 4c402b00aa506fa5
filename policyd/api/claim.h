/* A new server belongs to whoever can read the file `claim` in its state directory. */
#pragma once

#include "common/http/api.h"
#include "policyd/http/request.h"

/* Writes the file if nobody has claimed the server, and removes it otherwise. */
int claim_offer(struct server *server, const struct api_address *address, struct error *error);

/* POST /v1/claim: stores the first root and the first token. */
int handle_claim(struct request *request, struct error *error);
