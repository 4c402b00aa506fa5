/* The tools that are calls in the sandbox. See tools.h. */
#pragma once

#include "agentd/session/agent/tools.h"

/* Runs the built-in call of the use's name. */
tool_function commands_file_tool;

tool_function commands_run;
tool_function commands_read_output;
tool_function commands_stop;

/* Appends a file's text as the agent may read it. The error says why it may not. */
int command_tools_read_text(struct agent *agent, const char *path, struct buffer *text,
                            struct error *error);
