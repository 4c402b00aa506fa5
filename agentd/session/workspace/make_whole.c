/*
 * Makes a thin copy whole. A new copy of the project is built beside it, git takes that copy's
 * files back to the snapshot, and an exchange moves the work in.
 */
#include "agentd/session/workspace/baseline.h"
#include "agentd/session/workspace/build_names.h"
#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/copy_entry.h"
#include "agentd/session/workspace/exchange.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/thin.h"
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/work_paths.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct filling {
    struct workspace *kept;
    struct workspace *fresh; /* In the kept copy's STORE_NEXT. No sandbox has seen it. */
    struct project_scan scan;
    struct strings work;
    char *tree; /* The fresh one. */
    struct walk_cursor files;
};

#define AUTO_FILLING CLEANUP(filling_finish)

/* Whatever was not committed is of no use. A committed exchange needs its STORE_PREVIOUS. */
static void filling_finish(struct filling *filling)
{
    if (!store_has(&filling->kept->store, STORE_EXCHANGE)) {
        exchange_abandon(&filling->kept->store, &(struct error){0});
    }
    workspace_close(&filling->fresh);
    project_scan_finish(&filling->scan);
    strings_finish(&filling->work);
    free(filling->tree);
    walk_cursor_finish(&filling->files);
}

static int begin(struct filling *filling, const struct workspace_request *request,
                 const struct record *record, struct error *error)
{
    const struct workspace *kept = filling->kept;
    AUTO_MANIFEST struct manifest difference = {0};
    if (exchange_abandon(&kept->store, error) < 0 || workspace_scan(kept, &difference, error) < 0) {
        return -1;
    }
    work_paths_find(record, &kept->manifest, &difference, NULL, &filling->work);
    filling->fresh = workspace_allocate();
    struct workspace_request without_work = *request;
    without_work.replaced = &filling->work;
    thin_make_spare(kept->store.project);
    if (store_create_next(&kept->store, &filling->fresh->store, error) < 0 ||
        workspace_build(filling->fresh, &without_work, &filling->scan, error) < 0) {
        return -1;
    }
    filling->tree = store_path(&filling->fresh->store, STORE_TREE);
    return walk_cursor_open(&filling->files, filling->tree, error);
}

static int clear(struct filling *filling, const char *path, struct error *error)
{
    return copy_entry_remove(&filling->files, path, error);
}

/* `listed` has ":MODE MODE ID ID STATUS" and a path for each change from today to the snapshot. */
static int clear_changed_since(struct filling *filling, const char *prefix,
                               const struct strings *listed, struct buffer *wanted,
                               struct error *error)
{
    for (size_t index = 0; index + 1 < listed->count; index += 2) {
        const char *change = listed->items[index];
        const char *name = listed->items[index + 1];
        AUTO_FREE char *path = path_join(prefix, name);
        bool is_outside_sparse_checkout =
            text_ends_with(change, " M") &&
            !walk_cursor_stat(&filling->files, path, &(struct stat){0});
        if (is_outside_sparse_checkout || strstr(change, "160000 ") != NULL) {
            continue;
        }
        if (!text_ends_with(change, " A") && clear(filling, path, error) < 0) {
            return -1;
        }
        if (!text_ends_with(change, " D")) {
            buffer_append(wanted, name, strlen(name) + 1);
        }
    }
    return 0;
}

static char *numbered_path(const struct store *store, const char *name, size_t number)
{
    return xasprintf("%s/%s/%zu", store->directory, name, number);
}

/* Takes back what the developer has changed in one repository since the copy was made. */
static int restore_snapshot(struct filling *filling, const struct baseline *old,
                            const struct baseline *new, struct error *error)
{
    const char *then = old->start.snapshot;
    const char *today = new->start.snapshot;
    AUTO_FREE char *directory = numbered_path(&filling->kept->store, STORE_GIT, old->number);
    AUTO_FREE char *objects = numbered_path(&filling->kept->store, STORE_OBJECTS, old->number);
    AUTO_FREE char *newer_objects =
        numbered_path(&filling->fresh->store, STORE_OBJECTS, new->number);
    AUTO_FREE char *index = store_path(&filling->fresh->store, "index");
    AUTO_FREE char *work_tree = path_join(filling->tree, old->prefix);
    AUTO_STRINGS struct strings listed = {0};
    AUTO_BUFFER struct buffer wanted = {0};
    AUTO_GIT struct git git = {0};
    git_init_private(&git, directory, work_tree);
    git_set_variable(&git, "GIT_OBJECT_DIRECTORY", objects);
    git_set_variable(&git, "GIT_INDEX_FILE", index);
    git_borrow_objects(&git, newer_objects);
    if (git_run_for_list(&git, GIT_ARGUMENTS("diff-tree", "-r", "-z", "--no-renames", today, then),
                         NULL, '\0', &listed, error) < 0 ||
        clear_changed_since(filling, old->prefix, &listed, &wanted, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("read-tree", then), NULL, NULL, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("checkout-index", "--force", "-z", "--stdin"), &wanted, NULL,
                error) < 0) {
        return -1;
    }
    walk_cursor_finish(&filling->files); /* Git may have replaced the directory that it is in. */
    return walk_cursor_open(&filling->files, filling->tree, error);
}

static int restore_snapshots(struct filling *filling, struct error *error)
{
    AUTO_BASELINES struct baselines then = {0};
    AUTO_BASELINES struct baselines today = {0};
    if (filling->kept->record.git && !filling->fresh->record.git) {
        return error_set(error, "the project is no longer a git repository");
    }
    if (baselines_read(&filling->kept->store, &filling->kept->record, &then, error) < 0 ||
        baselines_read(&filling->fresh->store, &filling->fresh->record, &today, error) < 0) {
        return -1;
    }
    for (const struct baseline *old = then.items; old < then.items + then.count; old++) {
        const struct baseline *new = baselines_find(&today, old->prefix);
        if (new != NULL && old->start.snapshot[0] != '\0' && new->start.snapshot[0] != '\0' &&
            !text_equal(old->start.snapshot, new->start.snapshot) &&
            walk_reaches_directory(filling->tree, old->prefix) &&
            restore_snapshot(filling, old, new, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int make_room(struct filling *filling, struct error *error)
{
    AUTO_STRINGS struct strings parents = {0};
    work_paths_parents(&filling->work, &parents);
    for (size_t index = 0; index < parents.count; index++) {
        const char *path = parents.items[index];
        struct stat status;
        if (walk_cursor_stat(&filling->files, path, &status) && S_ISDIR(status.st_mode)) {
            continue;
        }
        if (clear(filling, path, error) < 0) {
            return -1;
        }
        if (mkdirat(walk_cursor_parent(&filling->files, path), path_base(path), 0755) < 0) {
            return error_errno(error, "cannot make the directory %s", path);
        }
    }
    for (size_t index = 0; index < filling->work.count; index++) {
        if (clear(filling, filling->work.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Output that the developer has built since must not look newer than the session's source. */
static int outdate_newer_output(const struct filling *filling, struct error *error)
{
    time_t newest = 0;
    for (size_t index = 0; index < filling->scan.count; index++) {
        const struct project_scan_entry *entry = &filling->scan.entries[index];
        if (!entry->tracked && !S_ISDIR(entry->status.st_mode) && entry->status.st_mtime > newest) {
            newest = entry->status.st_mtime;
        }
    }
    AUTO_FREE char *tree = store_path(&filling->kept->store, STORE_TREE);
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    if (walk_cursor_open(&files, tree, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < filling->work.count; index++) {
        const char *path = filling->work.items[index];
        struct stat status;
        AUTO_FREE char *output =
            manifest_build_directory(&filling->kept->manifest, &filling->work, path);
        if (output == NULL && !build_names_file(path) && walk_cursor_stat(&files, path, &status) &&
            S_ISREG(status.st_mode) && status.st_mtime <= newest &&
            utimensat(walk_cursor_parent(&files, path), path_base(path), NULL,
                      AT_SYMLINK_NOFOLLOW) < 0) {
            return error_errno(error, "cannot set the time of %s", path);
        }
    }
    return 0;
}

/* The baseline will be the fresh tree as it is now, and the thin copy's where the work goes. */
static int write_baseline(struct filling *filling, struct error *error)
{
    struct workspace *fresh = filling->fresh;
    const struct manifest *thin = &filling->kept->manifest;
    AUTO_MANIFEST struct manifest difference = {0};
    if (make_room(filling, error) < 0 || outdate_newer_output(filling, error) < 0 ||
        copy_hand_over(filling->tree, error) < 0 || workspace_scan(fresh, &difference, error) < 0 ||
        manifest_settle(&difference, fresh->store.lock, error) < 0) {
        return -1;
    }
    work_paths_inherit_marks(&fresh->manifest, &difference);
    manifest_merge(&fresh->manifest, &difference);
    /* The directories that the work goes into must be listed again, and judged as they were. */
    AUTO_STRINGS struct strings parents = {0};
    strings_add(&parents, "");
    work_paths_parents(&filling->work, &parents);
    for (size_t index = 0; index < parents.count; index++) {
        struct manifest_entry *entry = manifest_find(&fresh->manifest, parents.items[index]);
        const struct manifest_entry *old = manifest_find(thin, parents.items[index]);
        entry->stamp.changed = 0;
        entry->is_ignored = old != NULL && old->is_ignored;
        entry->is_built = old != NULL && old->is_built;
    }
    work_paths_copy_baseline(thin, &filling->work, &fresh->manifest);
    return workspace_write_manifest(fresh->store.directory, &fresh->manifest, error);
}

/* Adds the names in a directory, other than those of a NULL-terminated list. */
static int list_other_than(const char *directory, const char *const *left_out,
                           struct strings *others, struct error *error)
{
    AUTO_STRINGS struct strings known = {0};
    AUTO_STRINGS struct strings names = {0};
    strings_add_vector(&known, left_out);
    if (directory_list(directory, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        if (!strings_contain(&known, names.items[index])) {
            strings_add(others, names.items[index]);
        }
    }
    return 0;
}

static int commit(const struct filling *filling, const struct strings *dropped, struct error *error)
{
    const struct store *store = &filling->kept->store;
    return exchange_prepare(store, &filling->work, dropped, error) < 0 ||
                   exchange_commit(store, error) < 0
               ? -1
               : workspace_load(filling->kept, error);
}

static int fill(struct workspace *workspace, const struct workspace_request *request,
                struct error *error)
{
    AUTO_FILLING struct filling filling = {.kept = workspace, .files = WALK_CURSOR_INIT};
    struct workspace_request as_made = *request;
    as_made.clean = workspace->record.clean;
    if (begin(&filling, &as_made, &workspace->record, error) < 0 ||
        restore_snapshots(&filling, error) < 0 || write_baseline(&filling, error) < 0) {
        return -1;
    }
    const struct store *next = &filling.fresh->store;
    AUTO_STRINGS struct strings unwanted = {0};
    AUTO_STRINGS struct strings dropped = {0};
    strings_add(&dropped, STORE_THIN);
    if (list_other_than(next->directory, (const char *const[]){STORE_TREE, STORE_MANIFEST, NULL},
                        &unwanted, error) < 0 ||
        store_clear(next, strings_vector(&unwanted), error) < 0) {
        return -1;
    }
    return commit(&filling, &dropped, error);
}

int workspace_make_whole(struct workspace *workspace, const struct workspace_request *request,
                         struct error *error)
{
    return workspace_is_thin(workspace) && fill(workspace, request, error) < 0
               ? error_wrap(error, "cannot put the work of session %s back into a copy",
                            workspace->record.session)
               : 0;
}

/* A leftover can hold whatever its session could read, as a compiled file holds its source. */
static int check_leftovers(const struct filling *filling, const struct policy_settings *settings,
                           struct error *error)
{
    const struct record *record = &filling->kept->record;
    const struct strings *hidden = &filling->scan.hidden;
    const char *exposed = record_find_newly_hidden(record, settings);
    for (size_t index = 0; exposed == NULL && index < hidden->count; index++) {
        const char *path = hidden->items[index];
        bool is_kept =
            walk_list_covers(&filling->work, path) || work_paths_reach_below(&filling->work, path);
        exposed = is_kept && !walk_list_covers(&record->withheld, path) ? path : NULL;
    }
    return exposed == NULL
               ? 0
               : error_set(error,
                           "today's policy hides %s, and the files that session %s kept do not. "
                           "Take what you need with 'chock apply %s --include PATH', run 'chock "
                           "sessions prune %s', and then resume",
                           exposed, record->session, record->session, record->session);
}

int workspace_renew(struct workspace *workspace, const struct workspace_request *request,
                    struct error *error)
{
    AUTO_FILLING struct filling filling = {.kept = workspace, .files = WALK_CURSOR_INIT};
    const struct record without_git = {.overlays = workspace->record.overlays}; /* Borrowed. */
    if (begin(&filling, request, &without_git, error) < 0 ||
        check_leftovers(&filling, request->settings, error) < 0 ||
        write_baseline(&filling, error) < 0) {
        return -1;
    }
    struct workspace *fresh = filling.fresh;
    AUTO_STRINGS struct strings staying = {0};
    AUTO_STRINGS struct strings dropped = {0};
    for (size_t index = 0; index < without_git.overlays.count; index++) {
        if (strings_search(&filling.work, without_git.overlays.items[index])) {
            strings_add_unique(&fresh->record.overlays, without_git.overlays.items[index]);
        }
    }
    text_replace(&fresh->record.fingerprint, "");
    record_note_readable(&fresh->record, request->settings);
    record_take_identity(&fresh->record, &workspace->record);
    fresh->record.bytes = workspace->record.bytes;
    text_replace(&fresh->record.origin, request->session);
    strings_add_vector(&staying, (const char *const[]){STORE_LOCK, STORE_NEXT, NULL});
    if (workspace_write_record(fresh->store.directory, &fresh->record, error) < 0 ||
        directory_list(fresh->store.directory, &staying, error) < 0 ||
        list_other_than(workspace->store.directory, strings_vector(&staying), &dropped, error) <
            0 ||
        commit(&filling, &dropped, error) < 0) {
        return -1;
    }
    workspace_apply_policy(workspace, request, &filling.scan);
    return 0;
}
