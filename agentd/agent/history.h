/*
 * What a resumed session takes over, read from the verified logs of the session that it names and
 * of each one that that resumed in turn.
 */
#pragma once

#include "agentd/agent/checkpoint.h"
#include "agentd/provider/conversation.h"

struct history {
    struct strings sessions; /* Oldest first. The last is the one named. */
    char head[SHA256_HEX_SIZE];
    char *provider; /* Of the last turn; both may be NULL. */
    char *model;
    char *origin;     /* Names the copy that it worked in: see struct record. May be NULL. */
    char *first_task; /* The one that opened the conversation, or was to. May be NULL. */
    int64_t turn;
    cJSON *promises; /* Every "promise" event, whichever turn it goes back to. */

    cJSON *briefing;
    cJSON *tasks;       /* The "task" events. */
    cJSON *steps;       /* The "message" and "compaction" events. */
    cJSON *checkpoints; /* The events, for that copy. */
};

#define AUTO_HISTORY CLEANUP(history_finish)

/* `name` is an id, a prefix of one, or "last" for the project's latest `chock run`. */
int history_load(const char *root, const char *name, struct history *history, struct error *error);

/* For a front end, which reads a history before any start has sealed what crashed. */
int history_seal_if_crashed(const char *root, const char *name, struct error *error);

/* Adds the promises of another session's line, and nothing else of it. */
int history_add_promises(const char *root, const char *name, struct history *history,
                         struct error *error);

/* Forgets whatever came after a turn, except promises. */
void history_rewind(struct history *history, int64_t turn);

int history_conversation(const struct history *history, struct conversation *conversation,
                         struct error *error);

/* The latest checkpoint, which is zeroed if the copy never changed. Fails if it was not taken. */
int history_checkpoint(const struct history *history, struct checkpoint *checkpoint,
                       struct error *error);

void history_finish(struct history *history);
