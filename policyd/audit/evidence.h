/* The bundles that an audit has gathered, each verified once, and an index of what they name. */
#pragma once

#include "common/bundle/bundle.h"

struct evidence {
    cJSON *bundle;
    char *problem; /* Why it does not verify; NULL if it does. Only then is the rest set. */
    struct attestation attestation;
    struct seal *ancestors; /* Nearest first. */
    size_t ancestor_count;
};

enum mention_kind {
    MENTION_SESSION, /* The only kind that evidence with a problem gets. */
    MENTION_COMMIT,
    MENTION_CHANGE_ID,
    MENTION_PATCH_ID,
};

struct mention {
    enum mention_kind kind;
    char *name;
    const struct evidence *evidence;
    const cJSON *entry; /* Of the seal's "commits" or "applies"; NULL for a session. */
    size_t arrival;
};

/* `{0}` with a `root` is empty. */
struct evidence_set {
    const char *root; /* The text of the pinned root, borrowed. */
    struct evidence **items;
    size_t count;
    struct mention *mentions;
    size_t mention_count;
    bool is_sorted;
};

/* Reads the seal of a bundle or of one of its ancestors, and checks nothing. */
int evidence_peek(const cJSON *entry, struct seal *seal, struct error *error);

/* Takes a bundle that is said to be of `session`, and verifies it. Returns what it made of it. */
const struct evidence *evidence_set_add(struct evidence_set *evidence_set, const char *session,
                                        cJSON *bundle);

/* Sets `count` and gives that many mentions, in order of arrival, until the next evidence_set_add.
 */
const struct mention *evidence_set_find(struct evidence_set *evidence_set, enum mention_kind kind,
                                        const char *name, size_t *count);

void evidence_set_finish(struct evidence_set *evidence_set);

/* The session that did the work: the sealed one, or the one whose kept work it applied. */
const char *evidence_worker(const struct evidence *evidence);

/* The predicate of its seal for 0, then those of its ancestors, then NULL. */
const cJSON *evidence_predicate(const struct evidence *evidence, size_t generation);

/* Whether every one of its ancestors is there. */
bool evidence_is_whole(const struct evidence *evidence);

/* Adds the local users who approved an apply. Returns true only if no apply went without one. */
bool evidence_approvers(const struct evidence *evidence, struct strings *users);
