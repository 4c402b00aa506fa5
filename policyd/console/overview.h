/* The fleet at a glance. Its cost follows the number of devices and of days, and not of seals. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/console/overview. */
int handle_overview(struct request *request, struct error *error);
