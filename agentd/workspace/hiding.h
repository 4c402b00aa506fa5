/* Hiding a file under every name that it has. */
#pragma once

#include "agentd/workspace/survey.h"

/*
 * Given a survey in which what deny_read names is hidden, also hides untracked .env files, git
 * directories kept inside the project, what a pattern reaches through a linked directory, what a
 * hidden link points to, and every hard link to any of these.
 */
void hiding_extend(struct survey *survey);
