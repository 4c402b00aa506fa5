/* Packing a session's work, by git in a sandbox of its own. All that comes out is untrusted. */
#pragma once

#include "agentd/session/apply/staging.h"

/* The name, in the caller's directory, of the git directory that the sandbox wrote to. */
#define EXPORT_GIT "export"

struct export_request {
    const struct workspace *workspace;
    const struct strings *changed; /* The files that differ from the manifest. */
    const char *directory;         /* The caller's, for temporary files. */
    const char *pack;              /* The file to make. */
};

struct export_result {
    /* Its tree is the working files, and its parent is the copy's HEAD if there is one. */
    char tip[GIT_ID_SIZE];
    struct staging_result staged;
    bool other_commits; /* The session made commits that its HEAD does not reach. */
};

#define AUTO_EXPORT_RESULT CLEANUP(export_result_finish)

/* It changes nothing in the copy. In a project without git, the tree has only the changed files. */
int export_work(const struct export_request *request, struct export_result *result,
                struct error *error);

void export_result_finish(struct export_result *result);
