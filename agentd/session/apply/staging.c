#include "agentd/session/apply/staging.h"

#include "agentd/session/apply/index_edit.h"
#include "agentd/session/apply/names.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Paths are from the top of the checkout, unless they are called whole. */
struct stager {
    const struct staging_request *request;
    const struct record *record;
    struct staging_result *result;
    struct walk_cursor files;
    struct strings snapshot; /* The paths in it. Sorted. */
    struct strings removed;
    struct strings updated;
    struct buffer entries; /* For files that a thin copy lacks. */
};

static void stager_finish(struct stager *stager)
{
    walk_cursor_finish(&stager->files);
    strings_finish(&stager->snapshot);
    strings_finish(&stager->removed);
    strings_finish(&stager->updated);
    buffer_finish(&stager->entries);
}

static char *whole_path(const struct stager *stager, const char *path)
{
    return path_join(stager->request->prefix, path);
}

/* The path from the checkout's top, or NULL if it is not below that. */
static const char *own_path(const struct stager *stager, const char *whole)
{
    const char *prefix = stager->request->prefix;
    if (prefix[0] == '\0') {
        return whole;
    }
    return path_is_within(whole, prefix) && !text_equal(whole, prefix) ? path_below(whole, prefix)
                                                                       : NULL;
}

/* Whether a file or a link is at a path. */
static bool find_file(struct stager *stager, const char *own, struct stat *status)
{
    AUTO_FREE char *whole = whole_path(stager, own);
    return walk_cursor_stat(&stager->files, whole, status) &&
           (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode));
}

static bool has_file(struct stager *stager, const char *own)
{
    return find_file(stager, own, &(struct stat){0});
}

static bool is_larger(struct stager *stager, const char *own, off_t limit)
{
    struct stat status;
    return find_file(stager, own, &status) && status.st_size > limit;
}

static int list_paths(const struct git *git, const char *const *arguments, struct strings *paths,
                      struct error *error)
{
    if (git_run_for_list(git, arguments, NULL, '\0', paths, error) < 0) {
        return -1;
    }
    strings_sort(paths);
    return 0;
}

static void add_file(struct stager *stager, const char *path)
{
    if (!name_is_git(path)) {
        strings_add(&stager->updated, path);
    } else if (stager->result->git_name == NULL) {
        stager->result->git_name = whole_path(stager, path);
    }
}

/* Leaving out a file that the session's commits changed would take their change back. */
static bool is_too_large(struct stager *stager, const char *path)
{
    const struct staging_request *request = stager->request;
    AUTO_FREE char *pattern = xasprintf(":(literal)%s", path);
    if (!stager->record->git) {
        return is_larger(stager, path, STAGING_MAX_NEW_BYTES);
    }
    return is_larger(stager, path, STAGING_MAX_TRACKED_BYTES) &&
           (text_equal(request->base, request->head) ||
            git_run(request->ours,
                    GIT_ARGUMENTS("diff-tree", "--quiet", "-r", request->base, request->head, "--",
                                  pattern),
                    NULL, NULL, &(struct error){0}) == 0);
}

/* The manifest, not git's index, says what changed, so no trick with file times hides anything. */
static void choose_changed(struct stager *stager)
{
    bool is_new = stager->request->is_new;
    const struct strings *changed = is_new ? &stager->snapshot : stager->request->changed;
    for (size_t index = 0; index < changed->count; index++) {
        const char *path = is_new ? changed->items[index] : own_path(stager, changed->items[index]);
        if (path == NULL || (stager->record->git && !strings_search(&stager->snapshot, path))) {
            continue;
        }
        AUTO_FREE char *whole = whole_path(stager, path);
        struct stat status;
        bool is_special = walk_cursor_stat(&stager->files, whole, &status) &&
                          (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
        if (is_too_large(stager, path) || (is_special && !stager->record->git)) {
            strings_add(&stager->result->ignored, whole);
        } else if (has_file(stager, path)) {
            add_file(stager, path);
        } else if (!is_new || !walk_cursor_stat(&stager->files, whole, &status)) {
            strings_add(&stager->removed, path);
        }
    }
}

/* A file that was ignored at the start is still the developer's when a rule stops ignoring it. */
static bool is_untouched(const struct stager *stager, const char *whole)
{
    return manifest_find(workspace_manifest(stager->request->workspace), whole) != NULL &&
           !strings_search(stager->request->changed, whole);
}

static int choose_new(struct stager *stager, struct error *error)
{
    const struct strings *nested = &stager->record->nested;
    AUTO_STRINGS struct strings others = {0};
    if (list_paths(stager->request->ours,
                   GIT_ARGUMENTS("ls-files", "-z", "-o", "--exclude-standard"), &others,
                   error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < others.count; index++) {
        AUTO_FREE char *whole = whole_path(stager, others.items[index]);
        if (is_untouched(stager, whole) ||
            is_larger(stager, others.items[index], STAGING_MAX_NEW_BYTES)) {
            continue;
        }
        if (!text_ends_with(whole, "/")) {
            add_file(stager, others.items[index]);
            continue;
        }
        whole[strlen(whole) - 1] = '\0';
        if (!strings_search(stager->request->checkouts, whole)) {
            strings_add(&stager->result->repositories, whole);
        }
    }
    for (size_t index = 0; index < nested->count; index++) {
        const char *path = own_path(stager, nested->items[index]);
        AUTO_FREE char *head = path != NULL ? path_join(path, ".git/HEAD") : NULL;
        if (path != NULL && strings_search(&stager->snapshot, path) && has_file(stager, head)) {
            strings_add(&stager->updated, path);
        }
    }
    return 0;
}

/* A path that is in the snapshot and was a directory is a submodule, checked out or not. */
static void choose_removed_submodules(struct stager *stager)
{
    const struct manifest *manifest = workspace_manifest(stager->request->workspace);
    for (size_t index = 0; index < stager->snapshot.count; index++) {
        AUTO_FREE char *whole = whole_path(stager, stager->snapshot.items[index]);
        const struct manifest_entry *entry = manifest_find(manifest, whole);
        struct stat status;
        if (entry == NULL || !entry->is_directory) {
            continue;
        }
        if (!strings_search(&stager->record->nested, whole)) {
            strings_add(&stager->result->empty_submodules, whole);
        }
        if (!walk_cursor_stat(&stager->files, whole, &status)) {
            strings_add(&stager->removed, stager->snapshot.items[index]);
        }
    }
}

/* A thin copy has no file that the session left alone, and no entry for one. */
static bool is_left_alone(const struct stager *stager, const char *path)
{
    AUTO_FREE char *whole = whole_path(stager, path);
    return workspace_is_thin(stager->request->workspace) && !stager->request->is_new &&
           manifest_find(workspace_manifest(stager->request->workspace), whole) == NULL;
}

/* An ignored file that the session only added to git is then in its index and nowhere else. */
static int take_from_index(struct stager *stager, const struct strings *absent, struct error *error)
{
    const struct staging_request *request = stager->request;
    AUTO_INDEX_LIST struct index_list list = {0};
    AUTO_STRINGS struct strings ignored = {0};
    AUTO_STRINGS struct strings given = {0};
    if (index_list_read(request->theirs, &list, error) < 0 ||
        list_paths(request->theirs, GIT_ARGUMENTS("ls-files", "-z", "-ci", "--exclude-standard"),
                   &ignored, error) < 0 ||
        (request->base[0] != '\0' &&
         list_paths(request->ours,
                    GIT_ARGUMENTS("ls-tree", "-r", "-z", "--name-only", request->base), &given,
                    error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < absent->count; index++) {
        const char *path = absent->items[index];
        const struct index_entry *entry = index_list_find(&list, path);
        if (entry != NULL && !index_entry_is_sparse(entry) && strings_search(&ignored, path) &&
            !strings_search(&given, path)) {
            version_append_entry(&stager->entries, path, &entry->version);
        }
    }
    return 0;
}

/* Follows `git add --force` and `git rm --cached`. A broken index is passed over. */
static int follow_index(struct stager *stager, struct error *error)
{
    const struct staging_request *request = stager->request;
    AUTO_STRINGS struct strings tracked = {0};
    AUTO_STRINGS struct strings absent = {0};
    AUTO_STRINGS struct strings deleted = {0};
    AUTO_STRINGS struct strings ignored = {0};
    if (list_paths(request->theirs, GIT_ARGUMENTS("ls-files", "-z"), &tracked, &(struct error){0}) <
        0) {
        return 0;
    }
    for (size_t index = 0; index < tracked.count; index++) {
        const char *path = tracked.items[index];
        if (strings_search(&stager->snapshot, path)) {
            continue;
        }
        if (has_file(stager, path)) {
            add_file(stager, path);
        } else if (is_left_alone(stager, path)) {
            strings_add(&absent, path);
        }
    }
    if (absent.count > 0 && take_from_index(stager, &absent, error) < 0) {
        return -1;
    }
    if (request->base[0] == '\0' || request->head[0] == '\0' ||
        text_equal(request->base, request->head)) {
        return 0;
    }
    if (list_paths(request->ours,
                   GIT_ARGUMENTS("diff-tree", "-r", "-z", "--name-only", "--diff-filter=D",
                                 request->base, request->head),
                   &deleted, error) < 0 ||
        list_paths(request->ours, GIT_ARGUMENTS("ls-files", "-z", "-ci", "--exclude-standard"),
                   &ignored, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < deleted.count; index++) {
        const char *path = deleted.items[index];
        if (!strings_search(&tracked, path) &&
            (strings_search(&ignored, path) ||
             (!has_file(stager, path) && !is_left_alone(stager, path)))) {
            strings_add(&stager->removed, path);
        }
    }
    return 0;
}

/* What lies in a checkout below this one is for that checkout to judge. */
static bool is_in_other_checkout(const struct stager *stager, const char *whole)
{
    AUTO_FREE char *above = xstrdup(whole);
    for (char *end = above + strlen(above); end != NULL; end = strrchr(above, '/')) {
        *end = '\0';
        if (strings_search(stager->request->checkouts, above)) {
            return !text_equal(above, stager->request->prefix);
        }
    }
    return false;
}

static void list_ignored(struct stager *stager)
{
    const struct strings *changed = stager->request->changed;
    strings_sort(&stager->updated);
    for (size_t index = 0; index < changed->count; index++) {
        const char *path = own_path(stager, changed->items[index]);
        if (path != NULL && !strings_search(&stager->snapshot, path) &&
            !strings_search(&stager->updated, path) &&
            !text_equal(changed->items[index], stager->result->git_name) &&
            !is_in_other_checkout(stager, changed->items[index])) {
            strings_add(&stager->result->ignored, changed->items[index]);
        }
    }
}

int staging_run(const struct staging_request *request, struct staging_result *result,
                struct error *error)
{
    CLEANUP(stager_finish)
    struct stager stager = {
        .request = request,
        .record = workspace_record(request->workspace),
        .result = result,
        .files = WALK_CURSOR_INIT,
    };
    const struct git *git = request->ours;
    AUTO_FREE char *tree = store_path(workspace_store(request->workspace), STORE_TREE);
    if (walk_cursor_open(&stager.files, tree, error) < 0 ||
        (stager.record->git &&
         (git_run(git, GIT_ARGUMENTS("read-tree", request->snapshot), NULL, NULL, error) < 0 ||
          list_paths(git, GIT_ARGUMENTS("ls-files", "-z"), &stager.snapshot, error) < 0))) {
        return -1;
    }
    choose_changed(&stager);
    choose_removed_submodules(&stager);
    /* Where git ignores case, a removed file's entry would hide the same name in another case. */
    if (stager.record->git &&
        (git_update_index(git, &stager.removed, NULL, error) < 0 ||
         choose_new(&stager, error) < 0 || follow_index(&stager, error) < 0)) {
        return -1;
    }
    if (stager.record->git) {
        list_ignored(&stager);
    }
    strings_sort(&result->ignored);
    if (stager.entries.length > 0 &&
        git_run(git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), &stager.entries, NULL,
                error) < 0) {
        return -1;
    }
    return git_update_index(git, NULL, &stager.updated, error) < 0
               ? -1
               : git_update_index(git, &stager.removed, NULL, error);
}

void staging_result_finish(struct staging_result *result)
{
    strings_finish(&result->repositories);
    strings_finish(&result->empty_submodules);
    strings_finish(&result->ignored);
    free(STEAL(result->git_name));
}
