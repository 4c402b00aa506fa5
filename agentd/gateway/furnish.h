/*
 * Gives the sandbox an agent's directory: the user's settings and instructions, and no credential.
 */
#pragma once

#include "agentd/gateway/profile.h"
#include "agentd/session/grants.h"
#include "agentd/session/session.h"

struct furnishing {
    struct session *session;
    struct grants *grants; /* With the plan. */
    struct profile_setup *setup;
    const char *key; /* The provider's, which is kept out even where the user wrote it. */
};

/* Where the user's own directory for the agent is, outside. */
NEVER_NULL char *furnish_own_directory(const struct session *session,
                                       const struct profile *profile);

/* Only what leads the agent to the gateway, for a command that may turn out to start it. */
int furnish_bare(const struct furnishing *furnishing, const struct profile *profile,
                 struct error *error);

/* All of it. Gives the empty directory, outside, in which the agent will keep its conversations. */
int furnish_fully(const struct furnishing *furnishing, const struct profile *profile,
                  char **conversations, struct error *error);

/* Shows the packages around a program from npm, which keeps its real code in one of them. */
void furnish_program(struct grants *grants, const char *program);
