/* What binds one group under one release. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/console/ceiling: its texts, rules and settings. */
int handle_ceiling(struct request *request, struct error *error);

/* GET /v1/console/decision: what it makes of an action, in a project with no rules of its own. */
int handle_decision(struct request *request, struct error *error);
