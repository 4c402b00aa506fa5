/* The fetch_url tool. */
#pragma once

#include "agentd/agent/tools.h"

tool_function fetching_get;
