/* Telling the developer that their installed dependencies are behind. No I/O. */
#pragma once

#include "agentd/session/apply/overwrite_check.h"

/* One line that names the lock files among the edits and how to install each, or NULL. */
char *lock_files_advise(const struct edits *edits);
