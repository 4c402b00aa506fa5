/* What a path's name says about it. No I/O. */
#pragma once

#include "common/base/text.h"

/* Whether some file system would take one of the path's names for ".git". */
bool name_is_git(const char *path);

/* The path as file systems that ignore case compare it. */
NEVER_NULL char *name_fold(const char *path);

/* Why a change to this file may run outside the sandbox, such as "runs in CI", or NULL. */
const char *name_runs_later(const char *path);
