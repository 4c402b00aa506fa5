/* Signs checkpoints with the log key that the latest release names. Any thread may use it. */
#pragma once

#include "common/tlog/merkle.h"
#include "policyd/http/server.h"

NEVER_NULL struct log_key *log_key_create(void);
void log_key_release(struct log_key **key);

/* Gives NULL while no release names a key. ERROR_MISSING_KEY if the server lacks the one that is
 * named. */
int log_key_sign(struct server *server, const struct merkle_head *head, char **note,
                 struct error *error);
