#include "agentd/session/workspace/workspace.h"

#include "agentd/session/workspace/copy_refresh.h"
#include "agentd/session/workspace/disk_use.h"
#include "agentd/session/workspace/exchange.h"
#include "agentd/session/workspace/intake_journal.h"
#include "agentd/session/workspace/kept_copies.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/old_overlays.h"
#include "agentd/session/workspace/thin.h"
#include "agentd/session/workspace/workspace_private.h"
#include "agentd/state/workspace_name.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdlib.h>

struct workspace *workspace_allocate(void)
{
    struct workspace *workspace = xmalloc(sizeof(*workspace));
    *workspace = (struct workspace){.store = STORE_INIT};
    return workspace;
}

struct workspace *workspace_borrow(const struct store *store)
{
    struct workspace *workspace = workspace_allocate();
    workspace->store.project = xstrdup(store->project);
    workspace->store.directory = xstrdup(store->directory);
    return workspace;
}

void workspace_close(struct workspace **held)
{
    struct workspace *workspace = STEAL(*held);
    if (workspace == NULL) {
        return;
    }
    workspace_wait(workspace, &(struct error){0});
    store_finish(&workspace->store);
    record_finish(&workspace->record);
    manifest_finish(&workspace->manifest);
    strings_finish(&workspace->protected_paths);
    overlay_list_finish(&workspace->overlays);
    strings_finish(&workspace->notes);
    strings_finish(&workspace->leftovers);
    strings_finish(&workspace->ignored);
    strings_finish(&workspace->output);
    json_release(&workspace->hidden_report);
    free(workspace);
}

int workspace_write_record(const char *directory, const struct record *record, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, STORE_RECORD);
    AUTO_JSON cJSON *json = record_to_json(record);
    return json_write_file(path, json, 0600, error);
}

int workspace_write_manifest(const char *directory, const struct manifest *manifest,
                             struct error *error)
{
    AUTO_FREE char *path = path_join(directory, STORE_MANIFEST);
    return manifest_write(path, manifest, error);
}

/* A thinning that was prepared earlier is dropped, since the tree may now change. */
int workspace_load(struct workspace *workspace, struct error *error)
{
    const struct store *store = &workspace->store;
    AUTO_FREE char *path = store_path(store, STORE_RECORD);
    record_finish(&workspace->record);
    manifest_finish(&workspace->manifest);
    if (exchange_complete(store, error) < 0 || exchange_abandon(store, error) < 0 ||
        intake_journal_complete(store, error) < 0 ||
        record_read(path, &workspace->record, error) < 0) {
        return -1;
    }
    if (!store_is_named(store)) {
        free(STEAL(workspace->record.name)); /* workspace_detach was cut short. */
    }
    if (copy_read_manifest(store, &workspace->manifest, error) < 0) {
        return error_set(error, "the kept work in %s has no readable manifest", store->directory);
    }
    return old_overlays_migrate(store, &workspace->record, &workspace->manifest, error);
}

static int take_up(struct workspace *workspace, struct error *error)
{
    return workspace_load(workspace, error) < 0
               ? -1
               : store_clear(&workspace->store, (const char *const[]){STORE_TEMPORARY, NULL},
                             error);
}

int workspace_hand_to(struct workspace *workspace, const char *session, struct error *error)
{
    static const char *const outdated[] = {STORE_DISPOSABLE, STORE_SETTLED, STORE_OUTPUT, NULL};
    struct store *store = &workspace->store;
    record_hand_to(&workspace->record, session);
    workspace->record.created_ms = clock_now_ms();
    if (store_clear(store, outdated, error) < 0 ||
        (workspace->record.name == NULL && store_rename(store, session, error) < 0)) {
        return -1;
    }
    return workspace_write_record(store->directory, &workspace->record, error);
}

static int build(struct workspace *workspace, const struct workspace_request *request,
                 struct error *error)
{
    workspace->had_no_spare = !store_has(&workspace->store, STORE_TREE);
    int built = workspace_build(workspace, request, &workspace->scan, error);
    record_note_readable(&workspace->record, request->settings);
    workspace->record.bytes = (int64_t)disk_use_estimate(&workspace->manifest, NULL);
    /* The record comes last: a directory without one holds no work. */
    if (built < 0 ||
        (workspace_is_ready(workspace) &&
         workspace_write_record(workspace->store.directory, &workspace->record, error) < 0)) {
        workspace_wait(workspace, &(struct error){0});
        store_remove(&workspace->store, &(struct error){0});
        return -1;
    }
    workspace_apply_policy(workspace, request, &workspace->scan);
    if (workspace_is_ready(workspace)) {
        return workspace_wait(workspace, error);
    }
    late_snapshot_save(workspace->late_snapshot, &workspace->manifest);
    return 0;
}

int workspace_create(const struct workspace_request *request, struct workspace **workspace,
                     struct error *error)
{
    AUTO_FREE char *project = NULL;
    AUTO_CLOSE_WORKSPACE struct workspace *made = workspace_allocate();
    if (workspace_check_request(request, error) < 0 ||
        store_project_directory(request->root, &project, error) < 0) {
        return -1;
    }
    if (workspace_has_only_leftovers(request->root, request->session)) {
        struct workspace_request at_once = *request;
        at_once.snapshots_late = false;
        return workspace_resume(&at_once, request->session, workspace, error);
    }
    thin_make_spare(project);
    if (store_create(project, request->session, &made->store, error) < 0 ||
        build(made, request, error) < 0) {
        return -1;
    }
    *workspace = STEAL(made);
    return 0;
}

static int refuse_busy_name(const struct store *store, const char *name, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_RECORD);
    AUTO_RECORD struct record record = {0};
    record_read(path, &record, &(struct error){0});
    error_set(error,
              "the workspace %s is in use%s%s. Wait for that to end, or use another workspace",
              name, record.session != NULL ? ", last by session " : "",
              record.session != NULL ? record.session : "");
    error->number = EWOULDBLOCK;
    return -1;
}

int workspace_open_named(const struct workspace_request *request, const char *name,
                         struct workspace **workspace, bool *is_new, struct error *error)
{
    AUTO_FREE char *project = NULL;
    AUTO_CLOSE_WORKSPACE struct workspace *named = workspace_allocate();
    if (workspace_name_check(name, error) < 0 || workspace_check_request(request, error) < 0 ||
        store_project_directory(request->root, &project, error) < 0) {
        return -1;
    }
    if (store_open_named(project, name, true, &named->store, error) < 0) {
        return error->number == EWOULDBLOCK ? refuse_busy_name(&named->store, name, error) : -1;
    }
    if (exchange_complete(&named->store, error) < 0) {
        return -1;
    }
    *is_new = !store_has(&named->store, STORE_RECORD);
    named->record.name = xstrdup(name);
    if (*is_new ? store_empty(&named->store, error) < 0 || build(named, request, error) < 0
                : take_up(named, error) < 0) {
        return -1;
    }
    *workspace = STEAL(named);
    return 0;
}

int workspace_detach(struct workspace **held, struct error *error)
{
    struct workspace *workspace = *held;
    free(STEAL(workspace->record.name));
    if (store_rename(&workspace->store, workspace->record.session, error) < 0 ||
        workspace_write_record(workspace->store.directory, &workspace->record, error) < 0 ||
        store_clear(&workspace->store, (const char *const[]){STORE_HOME, NULL}, error) < 0) {
        workspace_close(held);
        return -1;
    }
    if (store_has(&workspace->store, STORE_DISPOSABLE)) {
        store_remove(&workspace->store, &(struct error){0});
    }
    workspace_close(held);
    return 0;
}

static int open_by_session(const char *root, const char *session, struct store *store,
                           struct error *error)
{
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, error) < 0) {
        return -1;
    }
    AUTO_FREE char *name = kept_copies_find_name(project, session);
    return name != NULL ? store_open_named(project, name, false, store, error)
                        : store_open(project, session, store, error);
}

int workspace_open(const char *root, const char *session, struct workspace **workspace,
                   struct error *error)
{
    AUTO_CLOSE_WORKSPACE struct workspace *kept = workspace_allocate();
    if (open_by_session(root, session, &kept->store, error) == 0 && take_up(kept, error) == 0) {
        *workspace = STEAL(kept);
        return 0;
    }
    if (error->number == ENOENT) {
        return error_set(error,
                         "session %s has no kept work: it changed nothing, or its work was "
                         "applied or pruned",
                         session);
    }
    return error->number == EWOULDBLOCK
               ? error_set(error, "the work of session %s is in use. Try again when that has ended",
                           session)
               : -1;
}

const struct record *workspace_record(const struct workspace *workspace)
{
    return &workspace->record;
}

const struct store *workspace_store(const struct workspace *workspace)
{
    return &workspace->store;
}

const struct manifest *workspace_manifest(const struct workspace *workspace)
{
    return &workspace->manifest;
}

bool workspace_is_thin(const struct workspace *workspace)
{
    return store_has(&workspace->store, STORE_THIN);
}

int workspace_scan(const struct workspace *workspace, struct manifest *difference,
                   struct error *error)
{
    AUTO_FREE char *tree = store_path(&workspace->store, STORE_TREE);
    return manifest_scan_difference(&workspace->manifest, tree, NULL, difference, error) < 0
               ? error_wrap(error, "cannot read the copy in %s", tree)
               : 0;
}

int workspace_find_changes(struct workspace *workspace, struct manifest_changes *changes,
                           struct error *error)
{
    AUTO_MANIFEST struct manifest difference = {0};
    if (workspace_scan(workspace, &difference, error) < 0) {
        return -1;
    }
    manifest_sort_out(&workspace->manifest, &difference, changes);
    /* After an apply, a copy that is back as it began has taken that work back. */
    changes->refs |= store_has(&workspace->store, STORE_APPLIED);
    workspace->is_untouched =
        changes->files.count + changes->ignored.count + changes->built.count == 0;
    return 0;
}
