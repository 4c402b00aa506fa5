/* Which earlier session --continue means, and which workspace that one ran in. */
#pragma once

#include "common/base/error.h"

/* Any field but the first two may be NULL or false, and then matches every session. */
struct continuation_query {
    const char *root;
    const char *kind; /* "exec" or "run". */
    const char *session;
    const char *agent; /* The wrapped agent, which must have had a conversation. */
    const char *workspace;
    bool is_unnamed;
};

struct continuation {
    char *session;   /* NULL if there is none. */
    char *workspace; /* Its name, or NULL. */
    char *origin;    /* See struct record. */
};

#define AUTO_CONTINUATION CLEANUP(continuation_finish)

/* Finds the latest such session that had a workspace and is not running. No log is verified. */
int continuation_find(const struct continuation_query *query, struct continuation *found,
                      struct error *error);

void continuation_finish(struct continuation *continuation);
