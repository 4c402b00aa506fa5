/* The commit that Chock makes of uncommitted work: its message, and what the hooks say of it. */
#pragma once

#include "agentd/session/apply/commit_hooks.h"
#include "agentd/session/apply/replay.h"

/* `{0}` has the usual message, and has not been checked. */
struct last_commit {
    char *typed; /* The person's message, or NULL. */
    struct hooks_verdict verdict;
    char *checked; /* The working files that the hooks were last given. */
    unsigned runs;
    bool is_reformatted;
};

/* The hooks must then see it again. */
void last_commit_set_message(struct last_commit *commit, const char *text);

/* The message as the hooks left it. */
NEVER_NULL char *last_commit_message(const struct last_commit *commit, const struct work *work);

/*
 * Takes each working tree's commit past its repository's hooks. True if they ran, and then the
 * caller must take the work again and call this again. Otherwise the verdict stands.
 */
bool last_commit_check(struct last_commit *commit, struct session *session,
                       const struct replay *replay);

/* Appends sections for a summary, safe on a terminal, if the hooks changed or rejected it. */
void last_commit_summarise(const struct last_commit *commit, struct buffer *out);

/* Fails with ERROR_WORK_REFUSED and the ways on, after showing the user what the hooks said. */
int last_commit_refuse(const struct last_commit *commit, const struct work *work,
                       struct client_link *clients, struct error *error);

void last_commit_finish(struct last_commit *commit);
