/*
 * What a resumed session takes over, read from the verified logs of the session that it names and
 * of each one that that resumed in turn.
 */
#pragma once

#include "agentd/session/agent/checkpoint.h"
#include "agentd/session/model/conversation.h"

struct resumed_history {
    struct strings sessions; /* Oldest first. The last is the one named. */
    char head[SHA256_HEX_SIZE];
    char *provider; /* Of the last turn; both may be NULL. */
    char *model;
    char *origin;     /* Names the copy that it worked in: see struct record. May be NULL. */
    char *workspace;  /* The name of that copy, or NULL. */
    char *first_task; /* The one that opened the conversation, or was to. May be NULL. */
    int64_t turn;
    cJSON *promises; /* Every "promise" event, whichever turn it goes back to. */

    cJSON *system_prompt; /* The latest event that gave one. */
    cJSON *tasks;         /* The "task" events. */
    cJSON *steps;         /* The "message" and "compaction" events. */
    cJSON *checkpoints;   /* The events, for that copy. */
};

#define AUTO_RESUMED_HISTORY CLEANUP(resumed_history_finish)

/* `name` is an id, a prefix of one, or "last" for the project's latest `chock run`. */
int resumed_history_load(const char *root, const char *name, struct resumed_history *history,
                         struct error *error);

/* For a client, which reads a history before any start has sealed what crashed. */
int resumed_history_seal_if_crashed(const char *root, const char *name, struct error *error);

/* Adds the promises of another session's line, and nothing else of it. */
int resumed_history_add_promises(const char *root, const char *name,
                                 struct resumed_history *history, struct error *error);

/* Forgets whatever came after a turn, except promises. */
void resumed_history_rewind(struct resumed_history *history, int64_t turn);

int resumed_history_conversation(const struct resumed_history *history,
                                 struct conversation *conversation, struct error *error);

/* The latest checkpoint, which is zeroed if the copy never changed. Fails if it was not taken. */
int resumed_history_checkpoint(const struct resumed_history *history, struct checkpoint *checkpoint,
                               struct error *error);

void resumed_history_finish(struct resumed_history *history);
