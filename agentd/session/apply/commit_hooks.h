/*
 * The repository's commit hooks, on the commits that Chock makes of uncommitted work. They run in
 * the session's sandbox, on its copy, and each is decided and logged as a call. They may change the
 * work, which must then be taken again.
 */
#pragma once

#include "agentd/session/apply/change.h"
#include "agentd/session/core/session.h"
#include "agentd/session/workspace/baseline.h"

/* One working tree's commit. */
struct hooked_commit {
    const struct baseline *baseline; /* Of its repository. */
    const char *prefix;              /* The working tree's top, from the project's root. */
    const struct changes *changes;
};

/* The commits share one message, and it ends as the hooks of the last one leave it. */
struct hooks_request {
    struct hooked_commit *commits;
    size_t count;
    char *files; /* Names the trees of their working files. */
    char *message;
};

/* `{0}` is a commit that no hook has objected to. */
struct hooks_verdict {
    bool ran;             /* So the copy may have changed. */
    char *rejection;      /* A phrase that names the hook, or NULL. */
    char *message;        /* As the hooks left it; NULL if there are none. */
    struct buffer output; /* Safe on a terminal. */
};

#define AUTO_HOOKS_VERDICT CLEANUP(hooks_verdict_finish)

/*
 * Runs pre-commit, prepare-commit-msg and commit-msg, unless they have passed just these files and
 * this message before. Nothing else may be running in the copy.
 */
void commit_hooks_run(struct session *session, const struct hooks_request *request,
                      struct hooks_verdict *verdict);

/* Remembers that they passed the request, whose `files` are as the hooks left them. */
void commit_hooks_remember(const struct session *session, const struct hooks_request *request,
                           const struct hooks_verdict *verdict);

void hooks_verdict_finish(struct hooks_verdict *verdict);
