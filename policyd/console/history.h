/* Releases, newest first, each with its signers and what it widened and narrowed. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/console/history. */
int handle_history(struct request *request, struct error *error);
