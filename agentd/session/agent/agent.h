/* One agent: the session's first, or a subagent. It works on one thread. */
#pragma once

#include "agentd/session/agent/agent_sandbox.h"
#include "agentd/session/agent/job.h"
#include "agentd/session/model/model_client.h"
#include "agentd/session/net/relay.h"

/* The relay cannot tell callers apart, so no two agents share a network. */
struct agent_network {
    int relayed;    /* For struct sandbox_command. The first agent has the sandbox's own, 0. */
    int background; /* The same, unless .policy.net.background keeps the relay from those calls. */
    struct relay *relay;
};

struct agent {
    /* Given. A subagent has its own log and gate, and shares the sandbox. */
    struct oversight oversight;
    const struct session_confinement *confinement;
    struct agent_sandbox *sandbox;
    struct agent *parent;
    const char *kind;
    int depth;
    int64_t max_turns;
    struct budget budget;

    /* From agent_init. */
    struct model model;
    struct model reviewer; /* Opened by the first review. */
    size_t output_limit;   /* Of one tool's result. */

    struct buffer tasks; /* All that it was asked, in resumed sessions too. */
    struct agent_network network;
    struct conversation conversation;
    const cJSON *last_recorded; /* Of its messages. */
    int64_t turn;               /* The last one taken. It counts on across resumed sessions. */
    int64_t turns_taken;        /* In this session. */
    char *answer;               /* The last text that the model wrote. */
    size_t promise_count;
    int64_t subagent_count;
    struct job **background; /* A job's number is its index plus one. NULL once it is read out. */
    size_t background_count;
    struct error fault; /* Set by a tool after which the agent cannot go on. */
};

/* Opens the model, and records nothing. Either name may be NULL for the user's default. */
int agent_init(struct agent *agent, const char *provider, const char *model, struct error *error);

/*
 * Has another model decided, and goes on with it. Open connections end, since they were decided
 * for the old model. If the new one cannot be used, nothing changes.
 */
int agent_change_model(struct agent *agent, const char *provider, const char *model,
                       struct error *error);

/* Needs the sandbox. Gives the agent its network. Only the first agent publishes ports. */
int agent_connect(struct agent *agent, struct error *error);

/*
 * Ends its background commands and its network, and refuses any open question about a connection.
 * Call it before the sandbox closes. It may be disconnected already.
 */
void agent_disconnect(struct agent *agent);

void agent_remember_task(struct agent *agent, const char *task);

/* Appends about `limit` bytes of `tasks`. A review calls it from another thread. */
void agent_excerpt_tasks(const struct agent *agent, size_t limit, struct buffer *out);

/* Remembers a new task, and records it. `by_person` is NULL but for the user's own command. */
int agent_take_task(struct agent *agent, const char *task, const char *by_person,
                    struct error *error);

/* Sends an event to the client, adding which agent it is about. docs/agent.md lists them. */
void agent_emit(const struct agent *agent, const cJSON *event);

/* Records an event, adding the turn that it belongs to. */
int agent_record(const struct agent *agent, cJSON *event, struct error *error);

/* Records the messages that the conversation has gained. */
int agent_record_messages(struct agent *agent, struct error *error);

/* Says that the log already has every message of the conversation. */
void agent_mark_recorded(struct agent *agent);

/* The parts of a job that are the same for every call of this agent. */
struct job_request agent_job_request(const struct agent *agent, const char *tool);

void agent_finish(struct agent *agent);
