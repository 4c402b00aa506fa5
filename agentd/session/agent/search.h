/*
 * The built-in calls that search a tree. See builtin.h. Both pass over .git and whatever git
 * ignores, unless the search starts inside such a directory.
 */
#pragma once

#include "agentd/session/agent/builtin.h"

/* {pattern}: the paths of the files that match, sorted. */
builtin_tool search_glob;

/* {pattern, path, glob, ignore_case}: "PATH:LINE:TEXT" for each line that matches. */
builtin_tool search_grep;
