#include "agentd/apply/files.h"

#include "agentd/apply/land.h"
#include "agentd/apply/lfs.h"
#include "agentd/workspace/walk.h"
#include "common/base/path.h"

#include <string.h>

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

/* Git overwrites an ignored file that stands where it needs a directory, or lies in one it
 * replaces. */
static int check_way(const struct changes *changes, struct walk_cursor *real, const char *path,
                     struct error *error)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash = strrchr(above, '/'); slash != NULL; slash = strrchr(above, '/')) {
        struct stat status;
        *slash = '\0';
        if (walk_cursor_stat(real, above, &status) && !S_ISDIR(status.st_mode) &&
            changes_find(changes, above) == NULL) {
            return error_set(error, "%s is in the way of %s", above, path);
        }
    }
    return 0;
}

struct replaced {
    const struct changes *changes;
    const char *directory;
};

static int check_replaced(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct replaced *replaced = context;
    AUTO_FREE char *path = path_join(replaced->directory, entry->path);
    return S_ISDIR(entry->status.st_mode) || changes_find(replaced->changes, path) != NULL
               ? WALK_ENTER
               : error_set(error, "%s is in the way of %s", path, replaced->directory);
}

static int check_room(const struct work *work, const struct files_plan *plan, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_CHANGES struct changes changes = {0};
    if (walk_cursor_open(&real, work->record->root, error) < 0 ||
        changes_between(&work->git, plan->present, plan->target, &changes, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < changes.count; index++) {
        const char *path = changes.items[index].path;
        struct stat status;
        if (changes.items[index].before.mode != MODE_ABSENT) {
            continue;
        }
        if (!walk_cursor_stat(&real, path, &status)) {
            if (check_way(&changes, &real, path, error) < 0) {
                return -1;
            }
            continue;
        }
        AUTO_FREE char *directory = path_join(work->record->root, path);
        if (!S_ISDIR(status.st_mode)) {
            return error_set(error, "%s is in the way", path);
        }
        if (walk_tree(directory, check_replaced, &(struct replaced){&changes, path}, error) < 0) {
            return -1;
        }
    }
    return 0;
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

int files_write(const struct permit *permit, const struct work *work, const struct files_plan *plan,
                const char *undo, struct error *error)
{
    if (permit_check(permit, ACTION_APPLY, error) < 0 || check_room(work, plan, error) < 0 ||
        save_undo(work, plan, undo, error) < 0 ||
        (work->record->git && land_large_files(permit, work, error) < 0) ||
        git_run(&plan->git, GIT_ARGUMENTS("read-tree", "-m", "-u", plan->present, plan->target),
                NULL, NULL, error) < 0) {
        return error_wrap(error, "cannot write the files");
    }
    return 0;
}

void files_plan_finish(struct files_plan *plan)
{
    git_finish(&plan->git);
    strings_finish(&plan->conflicts);
}
