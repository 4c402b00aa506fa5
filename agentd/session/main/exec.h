/* A session of the kind "exec": one command, whose streams belong to the client. */
#pragma once

#include "agentd/session/core/session.h"

/* Reads "argv", "streams" and "timeout_ms" from the request. See struct session_kind. */
int exec_run(struct session *session, struct error *error);
