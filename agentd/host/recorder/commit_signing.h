/*
 * Signing commits. The recorder is never handed bytes to sign: it writes each commit itself, with
 * the tree, parents and author that the log's latest approval binds, its own clock and its own
 * trailers. A session supplies only the message.
 *
 * In "binds", "trees" and "commits" have an entry for each commit, parents first. One of "commits"
 * has "parents", each an id or the number of an earlier entry, and may have "author" and "mark".
 */
#pragma once

#include "common/base/json.h"
#include "common/history/tree_links.h"

/* `{0}` has seen no event. */
struct commit_signing {
    char *session;
    char *worker;       /* The earlier session whose work this one applies, or NULL. */
    cJSON *approval;    /* The "decision" event, until it is used up. */
    struct strings ids; /* Of the approved commits so far; "" for one that was passed over. */
    struct tree_links links;
};

/* Takes each event that is in the log. */
void commit_signing_observe(struct commit_signing *signing, const cJSON *event);

/*
 * Appends the approved commit that a request asks for, and gives its id. The request has "number",
 * "message", and in "trees" the tree objects on the way to any marks, deepest first, in base64.
 * Numbers must rise. A commit that is passed over is squashed into its child, and so must be the
 * agent's own and no merge.
 */
int commit_signing_next(struct commit_signing *signing, const struct signer *signer,
                        const cJSON *request, struct buffer *object, const char **id,
                        struct error *error);

void commit_signing_finish(struct commit_signing *signing);
