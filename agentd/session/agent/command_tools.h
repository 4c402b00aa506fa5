/* The tools that are calls in the sandbox. See tools.h. */
#pragma once

#include "agentd/session/agent/tools.h"

/* Runs the built-in call of the use's name. */
tool_function command_tools_file;

tool_function command_tools_run;
tool_function command_tools_read_output;
tool_function command_tools_stop;

/* Appends a file's text as the agent may read it. The error says why it may not. */
int command_tools_read_text(struct agent *agent, const char *path, struct buffer *text,
                            struct error *error);

/* Says where that list, "deny_read" or "deny_write", covers the path. NULL if it does not. */
char *command_tools_cite_denial(const struct agent *agent, const char *list, const char *path);
