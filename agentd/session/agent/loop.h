/* An agent's turns: ask the model, carry out its calls, and go round until it has none. */
#pragma once

#include "agentd/session/agent/agent.h"

struct ending {
    const char *outcome; /* For the seal. */
    int status;          /* For the user. */
};

extern const struct ending loop_finished;
extern const struct ending loop_failed;
extern const struct ending loop_refused;

/*
 * Works on `opening`, the user's message, with its images or NULL. Every outcome but "finished"
 * sets `error`.
 */
struct ending loop_run(struct agent *agent, const char *opening, const cJSON *images,
                       struct error *error);

/* How an agent ends that this error has stopped. */
struct ending loop_ending_of(const struct agent *agent, const struct error *error);
