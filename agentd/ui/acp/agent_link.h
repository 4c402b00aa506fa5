/* A wrapped agent's three streams. Nothing here waits for the agent. */
#pragma once

#include "agentd/ui/acp/wire.h"
#include "common/base/channel.h"

#include <poll.h>

struct agent_link {
    int streams[3];
    struct buffer unsent;
    size_t sent; /* Of `unsent`. */
    struct buffer message;
    struct buffer diagnostic;
    char *last_diagnostic; /* The agent's last line on standard error, or NULL. */
    void (*hear)(void *context, const cJSON *message);
    void *context;
};

/* Takes the descriptors of a "streams" message. Set `hear` and `context` first. */
void agent_link_attach(struct agent_link *link, struct message *streams);

/* Queues a message, and releases it. It is dropped if the agent has left 32 MiB unread. */
void agent_link_send(struct agent_link *link, cJSON *message);

void agent_link_watch(const struct agent_link *link, struct pollfd events[3]);

/* Writes and reads what it can. The agent's diagnostics go to our standard error. */
void agent_link_serve(struct agent_link *link, const struct pollfd events[3]);

/* Once the agent has ended: reads what is left, and closes the streams. */
void agent_link_drain(struct agent_link *link);

void agent_link_finish(struct agent_link *link);
