/* The built-in calls that work on one path. See builtin.h. */
#pragma once

#include "agentd/session/agent/builtin.h"

/* {path, offset, limit}: numbered lines, from line `offset`; or see BUILTIN_IMAGE. */
builtin_tool file_tool_read;

/* {path}: the text alone. */
builtin_tool file_tool_read_text;

/* {path}: a name a line, with a slash after a directory and the target after a link. */
builtin_tool file_tool_list;

/* {path, content}: makes any missing directories. The file is replaced whole or not at all. */
builtin_tool file_tool_write;

/* {path, old_text, new_text, replace_all}: keeps the file's mode and its CRLF line ends. */
builtin_tool file_tool_edit;
