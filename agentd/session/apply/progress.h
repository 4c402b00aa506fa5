/* Noting in a copy what has just landed, for its next apply. See applied.h. */
#pragma once

#include "agentd/session/apply/replay.h"

/* Work that stays under refs/chock is not `integrated`, and will be offered again. */
int progress_record_commits(const struct replay *replay, bool integrated, struct error *error);

/* After the working files were written with no commit. */
int progress_record_files(const struct work *work, struct error *error);
