/* A conversation: the orders of protocol/session_messages.h, carried out one after another. */
#pragma once

#include "agentd/session/agent/loop.h"

/* What the model must know besides its first prompt. */
struct preface {
    struct buffer before;
    struct buffer after;
};

/* Works on a task that has been taken, as loop_run does, and empties the preface. */
struct ending orders_work_on(struct agent *agent, struct preface *preface, const char *task,
                             const cJSON *images, struct error *error);

/*
 * Serves the client until it orders the end, or the session cannot go on. The session ends as its
 * last prompt did, unless something stopped it.
 */
struct ending orders_serve(struct agent *agent, struct preface *preface, struct error *error);
