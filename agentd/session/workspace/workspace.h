/* A session's throwaway copy of the project. */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/project.h"
#include "agentd/session/workspace/record.h"
#include "agentd/session/workspace/store.h"
#include "common/policy/settings.h"
#include "sandbox/plan.h"

struct workspace_request {
    const char *session;
    const char *root;
    const struct strings *own_directories;  /* A project that overlaps any of these is refused. */
    const struct policy_settings *settings; /* For their lists of paths. */
    const char *policy_text; /* The bytes of the chock.zon in force; NULL if there is none. */
    size_t policy_length;
    bool clean;     /* Start from HEAD instead of the working tree. */
    bool read_only; /* Nothing in the copy can change. */
};

struct workspace;

#define AUTO_WORKSPACE CLEANUP(workspace_release)

int workspace_create(const struct workspace_request *request, struct workspace **workspace,
                     struct error *error);

/* Takes up the work that an ended session of the project at `root` kept. */
int workspace_open(const char *root, const char *session, struct workspace **workspace,
                   struct error *error);

/* The session that now keeps the copy which `origin` made. Leaves `*holder` alone if none does. */
int workspace_find_holder(const char *root, const char *origin, char **holder, struct error *error);

/*
 * Makes the copy that `holder` kept into the new session's, under the request's deny_write. Fails,
 * changing nothing, if the copy could show what a new one would hide.
 */
int workspace_resume(const struct workspace_request *request, const char *holder,
                     struct workspace **workspace, struct error *error);

/* Adds the copy, at the project's own path. These come last in a plan. */
void workspace_add_to_plan(const struct workspace *workspace, struct sandbox_plan *plan);

/* The "workspace" event for the log. */
NEVER_NULL cJSON *workspace_event(const struct workspace *workspace);

/* A line that tells the developer what is hidden, or NULL if nothing is. */
char *workspace_describe_hidden(const struct workspace *workspace);

const struct record *workspace_record(const struct workspace *workspace);
const struct store *workspace_store(const struct workspace *workspace);

/* What the copy held at the start. */
const struct manifest *workspace_manifest(const struct workspace *workspace);

/* Compares the copy with the manifest. It starts no process. */
int workspace_find_changes(struct workspace *workspace, struct manifest_changes *changes,
                           struct error *error);

/* Says that nothing in the copy is worth keeping any longer. */
void workspace_discard(struct workspace *workspace);
bool workspace_is_discarded(const struct workspace *workspace);

/* Frees `*held`, if set, and clears it. The copy is removed unless it holds unapplied work. */
void workspace_release(struct workspace **held);
