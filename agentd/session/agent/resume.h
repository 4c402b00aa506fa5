/* Going on from an earlier session, as a new one under today's policy. */
#pragma once

#include "agentd/session/agent/agent.h"
#include "agentd/session/agent/resumed_history.h"

struct resume {
    struct resumed_history history;
    char *holder;    /* The session that keeps the copy now; NULL if there is no copy any more. */
    char *leftovers; /* Or else the session whose work has landed, apart from such files. */
    bool rewinds;
    struct checkpoint checkpoint;
};

/* Reads "resume" and "from_turn" from the request. It changes and records nothing. */
int resume_plan(const struct session *session, struct resume *resume, struct error *error);

/* What to say when the user gives no task: the first one again, if the model has not seen it. */
const char *resume_task(const struct resume *resume);

/* Sets "parent" in a "session.start" event. */
void resume_name_parent(const struct resume *resume, cJSON *start);

/* After session_begin: binds the agent by the old promises, and gives it the conversation. */
int resume_agent(const struct resume *resume, struct agent *agent, struct error *error);

/* Takes over the kept copy, or else makes a new one. `*notice` tells the model, or stays NULL. */
int resume_workspace(const struct resume *resume, struct agent *agent, const char **notice,
                     struct error *error);

void resume_finish(struct resume *resume);
