/* Putting the working files of one checkout of a copy into an index, by git in a sandbox. */
#pragma once

#include "agentd/session/workspace/workspace.h"

/* Larger files are left out unread: one that git has never heard of, and one that it tracks. */
enum { STAGING_MAX_NEW_BYTES = 100 << 20, STAGING_MAX_TRACKED_BYTES = 1 << 30 };

/* A checkout is the project, a repository within it, or a linked worktree that a session made. */
struct staging_request {
    const struct workspace *workspace;
    const struct strings *changed;   /* The files of the project that differ from the manifest. */
    const struct strings *checkouts; /* The tops of all but the project's own. Sorted. */
    const char *prefix;              /* This one's top; "" for the project's own. */
    bool is_new;                     /* The session made it, so the manifest knows nothing of it. */
    const struct git *ours;          /* On a fresh git directory, whose index is filled. */
    const struct git *theirs;        /* The session's own, asked only for its index. */
    const char *snapshot;            /* The tree that the files started as. "" without git. */
    const char *base;                /* The commit that HEAD started at, or "". */
    const char *head;                /* The commit that HEAD is at, or "". */
};

/* What is not in the index. Paths are from the project's root, and each checkout adds to them. */
struct staging_result {
    struct strings repositories;     /* Made by the session. */
    struct strings empty_submodules; /* Those that the project has not checked out. */
    struct strings ignored; /* Changed files that git ignores, cannot hold, or is spared. */
    char *git_name;         /* A new file whose name spells ".git", or NULL. */
};

/* It changes nothing in the copy. Without git, the index gets only the changed files. */
int staging_run(const struct staging_request *request, struct staging_result *result,
                struct error *error);

void staging_result_finish(struct staging_result *result);
