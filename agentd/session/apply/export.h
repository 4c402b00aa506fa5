/*
 * Packing the work in one repository of a copy, by git in a sandbox of its own. All that comes out
 * is untrusted.
 */
#pragma once

#include "agentd/session/apply/staging.h"
#include "agentd/session/workspace/baseline.h"

/* The name, in the caller's directory, of the git directory that the sandbox wrote to. */
#define EXPORT_GIT "export"

enum { EXPORT_MAX_CHECKOUTS = 100 };

struct export_request {
    const struct workspace *workspace;
    const struct baseline *baseline; /* NULL in a project without git. */
    const struct strings *changed;   /* The files that differ from the manifest. */
    const char *directory;           /* The caller's, for temporary files. */
    const char *pack;                /* The file to make. */
};

/* The repository's own working tree, or a linked one. */
struct export_checkout {
    char *prefix;           /* From the project's root; NULL if it was elsewhere, and so is gone. */
    char *branch;           /* NULL if HEAD is detached. */
    char head[GIT_ID_SIZE]; /* "" before the first commit. */

    /* A commit of the working files, on HEAD and on what is being merged. "" if they are gone. */
    char files[GIT_ID_SIZE];
    const char *unfinished; /* Such as "rebase", if the files are part of one; or NULL. */
    struct strings skipped; /* The paths that git does not check out there. Sorted. */
};

struct export_result {
    struct export_checkout *checkouts; /* The repository's own comes first. */
    size_t checkout_count;
    struct git_refs refs; /* Not peeled. Those that were given, if the copy's cannot be read. */
    bool lost_refs;       /* The copy's could be read, but not what they lead to. */
};

/* It changes nothing in the copy. In a project without git, the tree has only the changed files. */
int export_work(const struct export_request *request, struct export_result *result,
                struct staging_result *staged, struct error *error);

void export_result_finish(struct export_result *result);
