/* The server's log, on stderr: a JSON object a line, or plain lines on a terminal. */
#pragma once

#include "common/base/json.h"

enum log_level { LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };

/* `fields` is an object of further fields, or NULL. */
void log_event(enum log_level level, const char *event, const cJSON *fields, const char *format,
               ...) PRINTF_LIKE(4, 5);
