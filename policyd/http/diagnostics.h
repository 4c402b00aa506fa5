/* Messages for the operator, on stderr: a JSON object a line, or plain lines on a terminal. */
#pragma once

#include "common/base/json.h"

enum diagnostic_level { LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };

/* `fields` is an object of further fields, or NULL. */
void diagnostic(enum diagnostic_level level, const char *event, const cJSON *fields,
                const char *format, ...) PRINTF_LIKE(4, 5);
