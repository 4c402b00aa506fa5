/* A directory for what lasts only as long as a session: its socket and its overlays' changes. */
#pragma once

#include "common/base/error.h"

#define RUNTIME_SOCKET "approve.sock"

struct runtime {
    char *path; /* NULL until runtime_init succeeds. */
    int lock;
    unsigned scratch_count;
};

/* Where a session's directory is, whether or not it exists. */
int runtime_path(const char *session, char **path, struct error *error);

/* Makes the directory, and clears away those that killed sessions left. */
int runtime_init(struct runtime *runtime, const char *session, struct error *error);

/* Makes a new scratch directory for one overlay. */
int runtime_make_scratch(struct runtime *runtime, char **path, struct error *error);

/* Removes the directory. */
void runtime_finish(struct runtime *runtime);
