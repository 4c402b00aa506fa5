/* A spooled seal is a copy of a session's, so one that was damaged can be made again. */
#pragma once

#include "common/base/error.h"

/*
 * Restores each waiting seal whose bytes are not those that its name gives the digest of. One with
 * no good copy is left for the shipper to report. Call it before the shipper starts.
 */
int spool_repair(const char *directory, struct error *error);
