/* The copies that a project keeps, as far as they can be known without taking their locks. */
#pragma once

#include "agentd/session/workspace/store.h"

struct kept_copy {
    char *session; /* The latest that ran in it. */
    char *name;    /* Of a named workspace, or NULL. */
    char *directory;
    int64_t used_ms; /* For a named workspace: when its latest session began. */
    bool unapplied;  /* It holds more than build output, or its session has not ended. */
};

struct kept_copies {
    struct kept_copy *items;
    size_t count;
};

#define AUTO_KEPT_COPIES CLEANUP(kept_copies_finish)

/* `project` is from store_project_directory. Named workspaces come last, in order. */
int kept_copies_list(const char *project, struct kept_copies *copies, struct error *error);

/* What `unapplied` says, for one copy. */
bool kept_copies_hold_work(const struct store *store);

/* The copy whose latest session is `session`, or NULL. */
const struct kept_copy *kept_copies_find(const struct kept_copies *copies, const char *session);

/* The named workspace in which `session` ran, if its record goes back that far, or NULL. */
char *kept_copies_find_name(const char *project, const char *session);

/* The root of the project, if any copy in its directory says, or NULL. */
char *kept_copies_find_root(const char *project);

/* Whether nothing is at that root any more. False for NULL. */
bool kept_copies_root_is_gone(const char *root);

void kept_copies_finish(struct kept_copies *copies);
