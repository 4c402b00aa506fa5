/* The fetch_url tool. */
#pragma once

#include "agentd/session/agent/tools.h"

tool_function fetch_tool_get;

/* The net.fetch.HOST of a call's first request, or NULL if it has no valid URL. */
char *fetch_tool_action(const cJSON *arguments);
