/* A device's state as JSON, for `chock status`. The host need not be running. */
#pragma once

#include "common/base/json.h"

/* docs/fleet.md lists the fields. A NULL or unenrolled directory gives "enrolled": false. */
int status_report_make(const char *directory, cJSON **report, struct error *error);
