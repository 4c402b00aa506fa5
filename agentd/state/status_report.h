/* A state directory's standing as JSON, for `chock status`. The agent need not be running. */
#pragma once

#include "common/base/json.h"

/* docs/fleet.md lists the fields. A NULL or unenrolled directory gives "enrolled": false. */
int fleet_describe(const char *directory, cJSON **report, struct error *error);
