/* What a session was not shown, for its log and for the developer. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

enum { HIDDEN_REPORT_MOST_PATHS = 100 };

/*
 * {"hidden": [{"path", "by"}], "hidden_count"}. "by" is "deny_read", "credentials", "stand_in" for
 * settings that are shown without their credentials, or "link" for another name of a hidden file.
 * Git's own directories are left out.
 */
NEVER_NULL cJSON *hidden_report_create(const struct project_scan *scan);

/* One line that names the first few, or NULL if nothing is hidden. */
char *hidden_report_summary(const cJSON *report);
