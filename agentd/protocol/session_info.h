/* The host's first message to a session. */
#pragma once

#include "agentd/protocol/recorder_link.h"

enum { SESSION_INFO_LIMIT = 64 << 20 }; /* Also of each answer that follows. */

/* `bell` is that of pending_ceilings.h, or -1. */
int session_info_send(int channel, const struct session_info *info, int bell, struct error *error);

/* Fails with the host's reason if it sends a refusal instead. `bell` may be NULL. */
int session_info_receive(int channel, struct session_info *info, int *bell, struct error *error);

/* Adds a copy of a ceiling. */
void session_info_add_ceiling(struct session_info *info, const char *name, const char *text);
