/* The reviewer agent: one request with no tools, to the model of the agent that it reviews. */
#pragma once

#include "agentd/session/agent/agent.h"

#define REVIEWER_KIND "reviewer"

/* Judges one of the gate's questions, and gives {approved, reason, model}. Any fault is a no. */
NEVER_NULL cJSON *reviewer_judge(struct agent *agent, const cJSON *question);

/* Reads a reply that is one object {approved, reason}, bare or fenced, and nothing else. */
int reviewer_parse(const char *text, cJSON **verdict, struct error *error);
