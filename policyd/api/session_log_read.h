/* Reading a shipped log. Each answer's "log" is its state, and only a complete one has content. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/sessions/log: one piece as it was shipped, for a reader that checks the log itself. */
int handle_log_piece(struct request *request, struct error *error);

/* GET /v1/sessions/events: a page of events. `after` is the number of lines to skip. */
int handle_log_events(struct request *request, struct error *error);
