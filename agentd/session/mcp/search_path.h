/*
 * PATH for programs that the agent must not replace. An active virtual environment puts a directory
 * of the project first, and the agent could write an `sh` or a `git` there.
 */
#pragma once

#include "agentd/session/core/confinement.h"

enum project_directories { PROJECT_LAST, PROJECT_LEFT_OUT };

/* The value of the sandbox's PATH, with the project's directories and relative ones moved. */
NEVER_NULL char *search_path_guarded(const struct session_confinement *confinement,
                                     enum project_directories where);
