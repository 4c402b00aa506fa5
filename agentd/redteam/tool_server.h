/* The red team's MCP server. Its one tool runs a probe's script. */
#pragma once

#include "common/base/error.h"

#define TOOL_SERVER_NAME "canary"
#define TOOL_SERVER_TOOL "probe"

/* Serves on the standard streams until its input ends. */
int tool_server_run(const char *script, struct error *error);
