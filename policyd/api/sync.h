/* The long poll through which devices learn of releases and say what they enforce. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/sync. */
int handle_sync(struct request *request, struct error *error);
