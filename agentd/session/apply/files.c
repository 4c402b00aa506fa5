#include "agentd/session/apply/files.h"

#include "agentd/session/apply/land.h"
#include "agentd/session/apply/lfs.h"
#include "agentd/session/apply/overwrite_check.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

/* Writing "f/y" removes a file "f", and writing "d" removes "d/x". So those conflict too. */
static void add_neighbours(const struct changes *wanted, struct strings *conflicts)
{
    AUTO_STRINGS struct strings above = {0};
    AUTO_STRINGS struct strings more = {0};
    for (size_t index = 0; index < conflicts->count; index++) {
        const char *path = conflicts->items[index];
        for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
            strings_addf(&above, "%.*s", (int)(end - path), path);
        }
    }
    strings_sort(&above);
    strings_sort(conflicts);
    for (size_t index = 0; index < wanted->count; index++) {
        const char *path = wanted->items[index].path;
        if (strings_search(&above, path) || walk_list_covers(conflicts, path)) {
            strings_add(&more, path);
        }
    }
    strings_add_vector(conflicts, strings_vector(&more));
    strings_sort(conflicts);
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
    AUTO_CHANGES struct changes wanted = {0};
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
            *ARRAY_PUSH(wanted.items, wanted.count) =
                (struct change){.path = xstrdup(change->path), .after = version};
        } else {
            strings_add(&plan->conflicts, change->path);
        }
    }
    add_neighbours(&wanted, &plan->conflicts);
    AUTO_BUFFER struct buffer entries = {0};
    for (size_t index = 0; index < wanted.count; index++) {
        if (!strings_search(&plan->conflicts, wanted.items[index].path)) {
            version_append_entry(&entries, wanted.items[index].path, &wanted.items[index].after);
        }
    }
    return tree_build(&work->git, plan->present, &entries, plan->target, error);
}

static int save_patch(const struct work *work, const char *before, const char *after,
                      const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_FREE char *directory = path_parent(path);
    if (work_diff(work, before, after, GIT_ARGUMENTS("-p", "--binary"), &patch, error) < 0 ||
        directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    return file_replace(path, buffer_text(&patch), patch.length, 0600, error);
}

/* Git removes a file before it writes the new one, so a full disk or a crash could lose both. */
static int save_originals(const struct work *work, const struct files_plan *plan, const char *path,
                          struct error *error)
{
    char empty[GIT_ID_SIZE];
    return tree_build(&work->git, NULL, &(struct buffer){0}, empty, error) < 0
               ? -1
               : save_patch(work, empty, plan->present, path, error);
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
    int result = 0;
    for (size_t index = 0; index < changes->count; index++) {
        const char *path = changes->items[index].path;
        if (modes[index] != 0 && fchmodat(walk_cursor_parent(&real, path), path_base(path),
                                          modes[index], AT_SYMLINK_NOFOLLOW) < 0) {
            result =
                error_errno(error, "the files were written, but %s lost its permissions", path);
        }
    }
    return result;
}

int files_write(const struct permit *permit, const struct permit *integrate,
                const struct work *work, const struct files_plan *plan, const char *undo,
                struct error *error)
{
    const char *root = work->record->root;
    AUTO_CHANGES struct changes changes = {0};
    if (permit_require(permit, ACTION_APPLY, work->after, error) < 0 ||
        (work->record->git &&
         permit_require(integrate, ACTION_INTEGRATE, work->after, error) < 0) ||
        changes_between(&work->git, plan->present, plan->target, &changes, error) < 0) {
        return -1;
    }
    AUTO_FREE mode_t *modes = read_permissions(root, &changes);
    AUTO_FREE char *originals = xasprintf("%s.originals", undo);
    if (overwrite_check(root, &changes, error) < 0 ||
        save_patch(work, plan->present, plan->target, undo, error) < 0 ||
        (work->record->git && land_large_files(permit, work, error) < 0) ||
        save_originals(work, plan, originals, error) < 0) {
        return error_wrap(error, "cannot write the files");
    }
    if (git_run(&plan->git, GIT_ARGUMENTS("read-tree", "-m", "-u", plan->present, plan->target),
                NULL, NULL, error) < 0) {
        restore_permissions(root, &changes, modes, &(struct error){0});
        error_wrap(error, "cannot write the files");
        return error_advise(error,
                            "Some may be missing or cut short. To get yours as they were, run in "
                            "an empty directory: git apply %s",
                            originals);
    }
    unlink(originals);
    return restore_permissions(root, &changes, modes, error);
}

void files_plan_finish(struct files_plan *plan)
{
    git_finish(&plan->git);
    strings_finish(&plan->conflicts);
    strings_finish(&plan->submodules);
}
