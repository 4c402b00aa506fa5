/* Taking in a session's log, a piece at a time. Any replica can take the next one. */
#pragma once

#include "policyd/http/request.h"

/*
 * POST /v1/sessions/log. Each piece must continue the hash chain, and the last must end it at the
 * sealed head. Otherwise the answer is 409, and all that had come of the log is discarded.
 */
int handle_upload(struct request *request, struct error *error);
