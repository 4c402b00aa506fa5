/* The built-in agent behind a panel: prompts become orders, and its events become updates. */
#pragma once

#include "agentd/ui/acp/panel.h"

extern const struct panel_driver builtin_driver;
