/*
 * The latest conversation of each agent in each project, as the agent wrote it:
 * $XDG_STATE_HOME/chock/conversations/PROJECT/AGENT/ holds record.json, {version: 1, session}, and
 * a directory named for that session. The files are not trusted, and only ever copied.
 */
#pragma once

#include "common/base/error.h"

enum { SAVED_CONVERSATION_LIMIT = 256 << 20 };

/* Replaces the kept conversation with the files in `source`, if there are any. */
int saved_conversation_save(const char *root, const char *agent, const char *session,
                            const char *source, struct error *error);

/* Gives the session that wrote it. Leaves `*session` alone if there is no conversation. */
int saved_conversation_find(const char *root, const char *agent, char **session,
                            struct error *error);

/* Copies it into `target`, for a sandbox, and gives the session that wrote it. */
int saved_conversation_restore(const char *root, const char *agent, const char *target,
                               char **session, struct error *error);
