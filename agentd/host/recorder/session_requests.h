/* The recorder's end of the link: the few requests that a session may make, and nothing else. */
#pragma once

#include "agentd/host/recorder/device.h"
#include "agentd/protocol/recorder_link.h"

/*
 * Seals what crashes left open, with a warning in `info` for each. Then gives `info` a new
 * session id and log path, sends it, and records until the session is sealed or its first request
 * fails. A session that goes away is sealed as "killed", and one whose request is refused as
 * "failed", after its subagents. Returns 0 unless a request failed or a log was left unsealed.
 * `error->kind` is ERROR_TIMED_OUT if the session left a new ceiling waiting: kill it.
 */
int recorder_serve(int channel, const struct recorder_device *device, struct session_info *info,
                   struct error *error);
