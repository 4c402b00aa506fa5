/* What the files that implement workspace.h share. */
#pragma once

#include "agentd/session/workspace/late_snapshot.h"
#include "agentd/session/workspace/overlay_list.h"
#include "agentd/session/workspace/project_scan.h"
#include "agentd/session/workspace/workspace.h"

struct workspace {
    struct store store;
    struct record record;
    struct manifest manifest;
    struct strings protected_paths;
    struct overlay_list overlays;
    struct strings notes;
    struct late_snapshot *late_snapshot;
    struct project_scan scan; /* Of a new copy, until workspace_wait. */
    cJSON *hidden_report;     /* NULL unless a session runs in the copy. */
    bool is_untouched;        /* At the last look, outside its git directories. */
    bool had_no_spare;
    bool has_landed;
    bool knows_output;
    struct strings leftovers; /* From workspace_keep_only. Sorted. */
    struct strings ignored;   /* From workspace_note_ignored. Sorted. */
    struct strings output;    /* From workspace_note_output. Sorted. */
};

NEVER_NULL struct workspace *workspace_allocate(void);

/* An empty workspace in a directory whose lock the caller holds. */
NEVER_NULL struct workspace *workspace_borrow(const struct store *store);

/* Frees `*held`, if set, and leaves its directory as it is. */
void workspace_close(struct workspace **held);

#define AUTO_CLOSE_WORKSPACE CLEANUP(workspace_close)

int workspace_check_request(const struct workspace_request *request, struct error *error);

/* Makes the store's directory, new or a spare, a copy of the project. It does not save the record.
 */
int workspace_build(struct workspace *workspace, const struct workspace_request *request,
                    struct project_scan *scan, struct error *error);

/* Reads the record and the manifest, having finished whatever a crash cut short. */
int workspace_load(struct workspace *workspace, struct error *error);

/* Lists how the copy differs from its manifest. */
int workspace_scan(const struct workspace *workspace, struct manifest *difference,
                   struct error *error);

/* Sets what a session needs to run in the copy: the protected paths and the hidden report. */
void workspace_apply_policy(struct workspace *workspace, const struct workspace_request *request,
                            const struct project_scan *scan);

/* Records that `session` now runs in the copy. */
int workspace_hand_to(struct workspace *workspace, const char *session, struct error *error);

/* Saves a record or a manifest in a directory. */
int workspace_write_record(const char *directory, const struct record *record, struct error *error);
int workspace_write_manifest(const char *directory, const struct manifest *manifest,
                             struct error *error);

/* Takes a new copy of the project, and moves the leftovers of the old one into it. */
int workspace_renew(struct workspace *workspace, const struct workspace_request *request,
                    struct error *error);
