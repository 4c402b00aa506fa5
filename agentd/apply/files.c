#include "agentd/apply/files.h"

#include "agentd/apply/land.h"
#include "agentd/apply/lfs.h"
#include "agentd/apply/room.h"
#include "agentd/workspace/walk.h"
#include "common/base/path.h"

#include <fcntl.h>

static int merge_one(const struct work *work, const struct change *change,
                     const struct changes *since, struct version *merged, struct error *error)
{
    const struct change *edit = changes_find(since, change->path);
    const struct version *present = edit != NULL ? &edit->after : &change->before;
    if (version_equal(present, &change->after)) {
        *merged = *present;
        return 1;
    }
    if (strings_search(&work->stale, change->path) || (!work->record->git && edit != NULL)) {
        return 0;
    }
    return version_merge(&work->git, work->directory, &change->before, present, &change->after,
                         merged, error);
}

int files_plan(const struct work *work, struct files_plan *plan, struct error *error)
{
    AUTO_CHANGES struct changes since = {0};
    if (work_find_edits(work, &plan->git, &work->changes, plan->present, &since, error) < 0) {
        return -1;
    }
    lfs_stay_local(&plan->git);
    /* The copy's setting leaves pointers as they are. */
    if (git_run(&plan->git, GIT_ARGUMENTS("config", "filter.lfs.process"), NULL, NULL,
                &(struct error){0}) == 0) {
        git_set_setting(&plan->git, "filter.lfs.process", "git-lfs filter-process");
    }
    AUTO_BUFFER struct buffer entries = {0};
    for (size_t index = 0; index < work->changes.count; index++) {
        const struct change *change = &work->changes.items[index];
        if (change_is_submodule(change)) {
            strings_add(&plan->submodules, change->path);
            continue;
        }
        struct version version;
        int merged = merge_one(work, change, &since, &version, error);
        if (merged < 0) {
            return -1;
        }
        if (merged > 0) {
            version_append_entry(&entries, change->path, &version);
        } else {
            strings_add(&plan->conflicts, change->path);
        }
    }
    return tree_build(&work->git, plan->present, &entries, plan->target, error);
}

static int save_undo(const struct work *work, const struct files_plan *plan, const char *undo,
                     struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_FREE char *directory = path_parent(undo);
    if (work_diff(work, plan->present, plan->target, GIT_ARGUMENTS("-p", "--binary"), &patch,
                  error) < 0 ||
        directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    return file_replace(undo, buffer_text(&patch), patch.length, 0600, error);
}

/* The permissions of each file that the changes rewrite, and 0 for the rest. */
static mode_t *read_permissions(const char *root, const struct changes *changes)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    mode_t *modes = xcalloc(changes->count + 1, sizeof(*modes));
    walk_cursor_open(&real, root, &(struct error){0});
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        struct stat status;
        if (!version_is_file(&change->before) || !version_is_file(&change->after) ||
            !walk_cursor_stat(&real, change->path, &status)) {
            continue;
        }
        modes[index] = status.st_mode & 0777;
        if (change->before.mode != change->after.mode) {
            mode_t execute = change->after.mode == MODE_PROGRAM ? (modes[index] & 0444) >> 2 : 0;
            modes[index] = (modes[index] & 0666) | execute;
        }
    }
    return modes;
}

/* Git makes each file anew, which would open a private one to everybody. */
static int restore_permissions(const char *root, const struct changes *changes, const mode_t *modes,
                               struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    if (walk_cursor_open(&real, root, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < changes->count; index++) {
        const char *path = changes->items[index].path;
        if (modes[index] != 0 && fchmodat(walk_cursor_parent(&real, path), path_base(path),
                                          modes[index], AT_SYMLINK_NOFOLLOW) < 0) {
            return error_errno(error, "the files were written, but %s lost its permissions", path);
        }
    }
    return 0;
}

int files_write(const struct permit *permit, const struct work *work, const struct files_plan *plan,
                const char *undo, struct error *error)
{
    const char *root = work->record->root;
    AUTO_CHANGES struct changes changes = {0};
    if (permit_check(permit, ACTION_APPLY, error) < 0 ||
        changes_between(&work->git, plan->present, plan->target, &changes, error) < 0) {
        return -1;
    }
    AUTO_FREE mode_t *modes = read_permissions(root, &changes);
    if (room_check(root, &changes, error) < 0 || save_undo(work, plan, undo, error) < 0 ||
        (work->record->git && land_large_files(permit, work, error) < 0) ||
        git_run(&plan->git, GIT_ARGUMENTS("read-tree", "-m", "-u", plan->present, plan->target),
                NULL, NULL, error) < 0) {
        return error_wrap(error, "cannot write the files");
    }
    return restore_permissions(root, &changes, modes, error);
}

void files_plan_finish(struct files_plan *plan)
{
    git_finish(&plan->git);
    strings_finish(&plan->conflicts);
    strings_finish(&plan->submodules);
}
