/* One session's attestation, checked as chockctl would, but from the server's own first root. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/console/session. A bundle that fails a check is an answer, and not a refusal. */
int handle_console_session(struct request *request, struct error *error);
