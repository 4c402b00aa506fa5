/* Taking seals from devices. */
#pragma once

#include "policyd/server/request.h"

/* POST /v1/seals: judges each seal of a batch by itself, and answers once all are durable. */
int handle_seals(struct request *request, struct error *error);
