/* What becomes of a copy when its session or an apply has ended. */
#include "agentd/session/workspace/expiry.h"
#include "agentd/session/workspace/kept_output.h"
#include "agentd/session/workspace/manifest_changes.h"
#include "agentd/session/workspace/thin.h"
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/workspace_private.h"

static void set_sorted(struct strings *list, const struct strings *paths)
{
    strings_finish(list);
    strings_add_vector(list, strings_vector(paths));
    strings_sort(list);
}

void workspace_note_ignored(struct workspace *workspace, const struct strings *ignored)
{
    set_sorted(&workspace->ignored, ignored);
}

void workspace_note_output(struct workspace *workspace, const struct strings *output)
{
    workspace->knows_output = true;
    set_sorted(&workspace->output, output);
}

void workspace_keep_only(struct workspace *workspace, const struct strings *leftovers)
{
    workspace->has_landed = true;
    set_sorted(&workspace->leftovers, leftovers);
}

bool workspace_is_discarded(const struct workspace *workspace)
{
    return workspace->has_landed;
}

static bool is_left(const struct workspace *workspace, const struct strings *paths)
{
    for (size_t index = 0; index < paths->count; index++) {
        if (!workspace->has_landed ||
            walk_list_covers(&workspace->leftovers, paths->items[index])) {
            return true;
        }
    }
    return false;
}

/* If git was never asked, as after an interrupt, any output of work done with git may be source. */
static void take_tracked_as_source(const struct workspace *workspace,
                                   struct manifest_changes *changes)
{
    bool is_in_doubt =
        !workspace->has_landed && changes->git && (changes->refs || changes->files.count > 0);
    AUTO_STRINGS struct strings built = changes->built;
    changes->built = (struct strings){0};
    for (size_t index = 0; index < built.count; index++) {
        bool is_output = workspace->knows_output
                             ? strings_search(&workspace->output, built.items[index])
                             : !is_in_doubt;
        strings_add(is_output ? &changes->built : &changes->files, built.items[index]);
    }
    strings_sort(&changes->files);
}

static int give_up(const struct workspace *workspace, struct error *error)
{
    return workspace_is_thin(workspace) ? store_remove(&workspace->store, error)
                                        : store_recycle(&workspace->store, error);
}

/* Build output is named by its directories, so that each of those moves in one rename. */
static int keep_leftovers(const struct workspace *workspace, const struct manifest *difference,
                          const struct strings *output, const struct strings *spared,
                          struct error *error)
{
    AUTO_STRINGS struct strings only = {0};
    strings_add_vector(&only, strings_vector(output));
    strings_add_vector(&only, strings_vector(spared));
    strings_add_vector(&only, strings_vector(&workspace->leftovers));
    strings_sort(&only);
    if (thin_prepare(workspace, difference, &only, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int project_lock = store_lock_project(workspace->store.project, error);
    return project_lock < 0 ? -1 : thin_commit(&workspace->store, error);
}

/* Whatever goes wrong here leaves the copy in place, with all of its work. */
static int put_away(const struct workspace *workspace, struct error *error)
{
    const struct store *store = &workspace->store;
    AUTO_MANIFEST struct manifest difference = {0};
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    AUTO_STRINGS struct strings output = {0};
    AUTO_STRINGS struct strings spared = {0};
    if (!workspace->is_untouched || !workspace->has_landed) {
        if (workspace_scan(workspace, &difference, error) < 0) {
            return -1;
        }
        manifest_sort_out(&workspace->manifest, &difference, &changes);
        manifest_changes_ignore(&changes, &workspace->manifest, &workspace->ignored);
        take_tracked_as_source(workspace, &changes);
    }
    bool is_named = workspace->record.name != NULL;
    /* After an apply, a copy that is back as it began has taken that work back. */
    bool has_git_work = changes.refs || store_has(store, STORE_APPLIED);
    bool unapplied = (has_git_work && !workspace->has_landed) ||
                     is_left(workspace, &changes.files) || is_left(workspace, &changes.ignored);
    if (!is_named && !unapplied && changes.built.count == 0) {
        return give_up(workspace, error);
    }
    kept_output_find(&workspace->manifest, &difference, &changes, &output, &spared);
    if (!unapplied && (store_set_mark(store, STORE_SETTLED, error) < 0 ||
                       (spared.count == 0 && store_set_mark(store, STORE_DISPOSABLE, error) < 0))) {
        return -1;
    }
    if (is_named) {
        return 0;
    }
    if (kept_output_save(store, &output, &difference, error) < 0) {
        return -1;
    }
    return workspace->has_landed ? keep_leftovers(workspace, &difference, &output, &spared, error)
                                 : thin_prepare(workspace, &difference, NULL, error);
}

void workspace_release(struct workspace **held)
{
    if (*held != NULL && workspace_wait(*held, &(struct error){0}) < 0) {
        workspace_close(held);
    }
    if (*held != NULL && ((*held)->hidden_report != NULL || (*held)->has_landed)) {
        struct workspace *workspace = *held;
        put_away(workspace, &(struct error){0});
        fd_close(&workspace->store.lock);
        expiry_enforce(workspace->store.project, workspace->record.session,
                       workspace->had_no_spare || store_has(&workspace->store, STORE_OUTPUT));
    }
    workspace_close(held);
}
