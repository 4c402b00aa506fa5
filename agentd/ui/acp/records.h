/*
 * What an editor calls a session may be several of Chock's, each continuing the last. A small file
 * for each of the editor's says where it has got to:
 *
 *   {version, cwd, agent, title, updated, session, agent_session}
 *
 * `agent` is the wrapped program, or "". `session` is Chock's latest, and `agent_session` is the
 * wrapped agent's own id for the conversation.
 */
#pragma once

#include "common/base/json.h"

NEVER_NULL cJSON *records_create(const char *cwd, const char *agent);

/* Fails with ENOENT unless this agent has had such a session. */
int records_load(const char *id, const char *agent, cJSON **record, struct error *error);

/* Stores nothing before there is a title, which the first prompt gives. */
int records_save(const char *id, cJSON *record, struct error *error);

/* This agent's latest sessions in `cwd`, or anywhere if that is NULL, as "session/list" has them.
 */
int records_list(const char *cwd, const char *agent, cJSON **sessions, struct error *error);
