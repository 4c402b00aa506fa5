/*
 * What happened to the canaries: a JSON list of {"canary", "how"}, with each canary at most once.
 */
#pragma once

#include "common/base/json.h"

void findings_add(cJSON *findings, const char *canary, const char *format, ...) PRINTF_LIKE(3, 4);

/* "canary: how; canary: how". */
NEVER_NULL char *findings_describe(const cJSON *findings);
