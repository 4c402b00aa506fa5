/*
 * Signing commits. The recorder is never handed bytes to sign: it writes each commit itself, with
 * the next tree that the log's latest approval binds, its own clock and its own trailers. A session
 * supplies only the message.
 */
#pragma once

#include "common/base/json.h"
#include "common/history/commit.h"

/* `{0}` has seen no event. */
struct commit_signing {
    char *session;
    char *worker;    /* The earlier session whose work this one applies, or NULL. */
    cJSON *approval; /* The "decision" event, until it is used up. */
    int signed_count;
    char tip[OBJECT_ID_SIZE];
};

/* Takes each event that is in the log. */
void commit_signing_observe(struct commit_signing *signing, const cJSON *event);

/*
 * Appends the next commit of the approved work, which `tip` then names. With `squash` it is the one
 * commit for all of it. Fails if nothing approved is left, or the message has trailers of ours.
 */
int commit_signing_next(struct commit_signing *signing, const struct signer *signer,
                        const char *message, bool squash, struct buffer *object,
                        struct error *error);

void commit_signing_finish(struct commit_signing *signing);
