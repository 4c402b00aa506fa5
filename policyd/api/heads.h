/* Taking the signed heads of running sessions from devices. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/heads: judges each head of a batch by itself, and answers once all are durable. */
int handle_heads(struct request *request, struct error *error);
