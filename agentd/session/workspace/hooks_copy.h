/* Giving a copy the repository's commit hooks, without any file that is hidden. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

struct hooks_copy {
    const struct project_scan *scan;
    const struct repository *repository;
    const char *objects;        /* The repository's directory in STORE_OBJECTS, */
    const char *objects_inside; /* and where a sandbox sees that. */
    const char *git_directory;  /* The copy's. */
};

/*
 * Writes the hooks among the objects, where no session can change them, and those of .git/hooks in
 * their usual place too. A hook that cannot be given is replaced by one that fails and says why.
 */
int hooks_copy_write(const struct hooks_copy *copy, struct error *error);

/* The directory that git must take the hooks from, as a value for core.hooksPath in a sandbox. */
NEVER_NULL char *hooks_copy_path(const struct hooks_copy *copy);
