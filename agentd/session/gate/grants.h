/*
 * The actions that a person has said yes to in advance, with `chock allow`. A grant answers the
 * policy's questions about its action, for every agent and tool of the session, and lifts no deny.
 * Safe from any thread.
 */
#pragma once

#include "common/base/error.h"

#define GRANT_METHOD "allow" /* How the log says that the person answered. */

struct grants;

NEVER_NULL struct grants *grants_create(void);
void grants_destroy(struct grants *grants);

/* Whether the action is decided at each use, so that a grant can still change anything. */
bool grants_apply_to(const char *action);

/* "chock allow SESSION ACTION", or NULL if that would not help or is not safe to paste. */
char *grants_suggest(const char *session, const char *action);

bool grants_have(struct grants *grants, const char *action);

/* Fails, and adds nothing, if a watcher cannot make the action possible. */
int grants_add(struct grants *grants, const char *action, struct error *error);

/* A relay, which needs a listener for each port. */
struct grants_watcher {
    int (*enable)(void *context, const char *action, struct error *error);
    void *context;
    struct grants_watcher *next;
};

/* Tells the watcher of every grant so far, and of later ones. It watches even after a failure. */
int grants_watch(struct grants *grants, struct grants_watcher *watcher, struct error *error);
void grants_unwatch(struct grants *grants, struct grants_watcher *watcher);
