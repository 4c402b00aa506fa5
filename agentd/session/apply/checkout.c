#include "agentd/session/apply/checkout.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

/* An absent version, whose id is as long as another's. */
static struct version absent_like(const struct version *other)
{
    struct version absent = {0};
    memset(absent.id, '0', strlen(other->id));
    return absent;
}

/* To the working files, a submodule is no file. */
static struct version as_file(const struct version *version)
{
    return version->mode == MODE_SUBMODULE ? absent_like(version) : *version;
}

static void open_quarantine(const struct checkout_request *request, struct git *git)
{
    AUTO_FREE char *index = path_join(request->work->directory, "files-index");
    git_init_private(git, request->quarantine, request->directory);
    git_set_variable(git, "GIT_INDEX_FILE", index);
    git_set_setting(git, "core.sparseCheckout", "false");
}

/* The developer's git, on our own index and with `directory` for its working files. */
static void open_real(const struct checkout *checkout, const char *directory, struct git *git)
{
    const struct checkout_request *request = &checkout->request;
    AUTO_FREE char *objects = path_join(request->quarantine, "objects");
    const struct git *model = request->real != NULL ? &request->real->git : &checkout->git;
    git_init(git, model->program, directory, strings_vector(&model->environment));
    strings_add_vector(&git->settings, strings_vector(&model->settings));
    if (request->real != NULL) {
        git_set_variable(git, "GIT_DIR", request->real->git_directory);
        git_borrow_objects(git, objects);
    }
    git_set_variable(git, "GIT_WORK_TREE", directory);
    git_set_variable(git, "GIT_INDEX_FILE",
                     strings_get_variable(&checkout->git.environment, "GIT_INDEX_FILE"));
    git_set_setting(git, "core.splitIndex", "false");
    git_set_setting(git, "index.sparse", "false");
}

static int fill_index(const struct git *git, const char *base, const struct buffer *entries,
                      struct error *error)
{
    return git_run(git, GIT_ARGUMENTS("read-tree", base != NULL ? base : "--empty"), NULL, NULL,
                   error) < 0
               ? -1
               : git_run(git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), entries, NULL,
                         error);
}

/* `git rm` passes over the paths that a sparse checkout leaves out, so only those remain. */
static int find_outside(struct checkout *checkout, const struct changes *moved, struct error *error)
{
    const struct checkout_request *request = &checkout->request;
    AUTO_FREE char *patterns = path_join(request->real->git_directory, "info/sparse-checkout");
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_GIT struct git git = {0};
    if (!file_exists(patterns)) {
        return 0;
    }
    for (size_t index = 0; index < moved->count; index++) {
        const struct change *change = &moved->items[index];
        AUTO_FREE char *file = path_join(request->directory, change->path);
        if (change->before.mode == MODE_ABSENT && !file_exists(file)) {
            version_append_entry(&entries, change->path, &change->after);
        }
    }
    open_real(checkout, request->directory, &git);
    return fill_index(&checkout->git, NULL, &entries, error) < 0 ||
                   git_run(&git, GIT_ARGUMENTS("rm", "-rfq", "--cached", "--ignore-unmatch", "."),
                           NULL, NULL, error) < 0
               ? -1
               : index_list_read(&checkout->git, &checkout->outside, error);
}

static bool is_outside(const struct checkout *checkout, const char *path)
{
    return index_entry_is_sparse(index_list_find(&checkout->index, path)) ||
           index_list_find(&checkout->outside, path) != NULL;
}

static void edit_index(struct checkout *checkout, const char *path, const struct version *version)
{
    index_edit_add(checkout->index_edits, &checkout->index, path, version,
                   is_outside(checkout, path));
}

/* Marks come first, so that a later edit shows. The old entry gives git line ends and modes. */
static int read_files(const struct checkout *checkout, const struct changes *changes,
                      struct strings *marks, struct index_list *present, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings leaving = {0};
    AUTO_BUFFER struct buffer entries = {0};
    if (walk_cursor_open(&real, checkout->request.directory, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < changes->count; index++) {
        if (changes->items[index].after.mode == MODE_ABSENT) {
            leaving_add(&leaving, &real, changes->items[index].path);
        }
    }
    strings_sort(&leaving);
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        struct version before = as_file(&change->before);
        struct stat status;
        bool found = walk_cursor_stat(&real, change->path, &status) &&
                     (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) &&
                     (before.mode != MODE_ABSENT || !leaving_has(&leaving, &status));
        AUTO_FREE char *mark = found ? edit_mark(&status) : xstrdup("");
        strings_add(marks, mark);
        if (found) {
            strings_add(&paths, change->path);
            version_append_entry(&entries, change->path, &before);
        }
    }
    if (paths.count == 0) {
        return 0;
    }
    /* With the real objects in reach, git would touch any that it has already. */
    AUTO_GIT struct git apart = {0};
    open_quarantine(&checkout->request, &apart);
    return fill_index(&apart, NULL, &entries, error) < 0 ||
                   git_update_index(&apart, NULL, &paths, error) < 0
               ? -1
               : index_list_read(&checkout->git, present, error);
}

/* Returns 1 and sets `target`, or 0 for a conflict. */
static int merge_file(const struct checkout *checkout, const struct change *change,
                      const struct version *present, struct version *target, struct error *error)
{
    const struct checkout_request *request = &checkout->request;
    struct version before = as_file(&change->before);
    *target = as_file(&change->after);
    if (version_equal(present, target)) {
        return 1;
    }
    /* A commit holds a file that a sparse checkout leaves out. With no commit, it is written. */
    if (present->mode == MODE_ABSENT && is_outside(checkout, change->path)) {
        *target = request->tip_after != NULL ? *present : *target;
        return 1;
    }
    /* Git puts back a missing file. */
    if (present->mode == MODE_ABSENT && request->tip_after != NULL) {
        return 1;
    }
    if (request->real == NULL || request->files_after == NULL) {
        return version_equal(present, &before) &&
               !strings_search(&request->work->stale, change->path);
    }
    struct version after = *target;
    return version_merge(&checkout->git, request->work->directory, &before, present, &after, target,
                         error);
}

static int plan_files(struct checkout *checkout, const struct changes *changes, struct error *error)
{
    AUTO_STRINGS struct strings marks = {0};
    AUTO_INDEX_LIST struct index_list files = {0};
    if (read_files(checkout, changes, &marks, &files, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < marks.count; index++) {
        const struct change *change = &changes->items[index];
        const struct index_entry *file = index_list_find(&files, change->path);
        struct change edit = {.before = file != NULL ? file->version : absent_like(&change->after)};
        int merged = merge_file(checkout, change, &edit.before, &edit.after, error);
        if (merged < 0) {
            return -1;
        }
        if (change->after.mode == MODE_SUBMODULE) {
            edit.after = change->after;
        }
        if (change->before.mode == MODE_SUBMODULE && file == NULL) {
            edit.before = change->before;
        }
        if (merged == 0) {
            strings_add(&checkout->conflicts, change->path);
        } else if (!version_equal(&edit.before, &edit.after)) {
            edit.path = xstrdup(change->path);
            *ARRAY_PUSH(checkout->files.items, checkout->files.count) = edit;
            strings_add(&checkout->marks, marks.items[index]);
        }
    }
    return 0;
}

/* Whether the session was given this staged version, or it is the mark of `git add -N`. */
static bool is_superseded(const struct checkout *checkout, const struct index_entry *entry,
                          const char *path)
{
    const char *const trees[] = {checkout->request.staged, checkout->request.files_before};
    for (size_t index = 0; index < ARRAY_LENGTH(trees); index++) {
        AUTO_FREE char *name = xasprintf("%s:%s", trees[index] != NULL ? trees[index] : "", path);
        char id[GIT_ID_SIZE] = "";
        if (trees[index] != NULL) {
            git_run_for_id(&checkout->git, GIT_ARGUMENTS("rev-parse", "-q", "--verify", name), NULL,
                           id, &(struct error){0});
            if (text_equal(id, entry != NULL ? entry->version.id : "")) {
                return true;
            }
        }
    }
    char empty[GIT_ID_SIZE] = "";
    git_run_for_id(&checkout->git, GIT_ARGUMENTS("hash-object", "--stdin"), NULL, empty,
                   &(struct error){0});
    return entry != NULL && text_equal(entry->version.id, empty);
}

/* What the developer has staged stays staged, unless the new tip has it. */
static int plan_entry(struct checkout *checkout, const struct change *change, struct error *error)
{
    const struct checkout_request *request = &checkout->request;
    const struct index_entry *entry = index_list_find(&checkout->index, change->path);
    struct version present = entry != NULL ? entry->version : absent_like(&change->after);
    struct version target = change->after;
    bool unmerged = entry != NULL && entry->stage > 0;
    int merged = unmerged ? request->concludes
                          : version_merge(&checkout->git, request->work->directory, &change->before,
                                          &present, &change->after, &target, error);
    if (merged < 0) {
        return -1;
    }
    if (merged == 0 && (unmerged || !is_superseded(checkout, entry, change->path))) {
        strings_add(&checkout->conflicts, change->path);
    } else if (unmerged || !version_equal(&present, &target)) {
        edit_index(checkout, change->path, &target);
        if (!version_equal(&target, &change->after)) {
            strings_add(&checkout->merged, target.id);
        }
    }
    return 0;
}

/* A conflict may have been settled by keeping HEAD's version, and then the tips agree on it. */
static int plan_conflicts(struct checkout *checkout, const struct changes *moved,
                          struct error *error)
{
    AUTO_INDEX_LIST struct index_list tip = {0};
    if (fill_index(&checkout->git, checkout->request.tip_after, NULL, error) < 0 ||
        index_list_read(&checkout->git, &tip, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < checkout->index.count; index++) {
        const struct index_entry *entry = &checkout->index.items[index];
        if (changes_find(moved, entry->path) != NULL ||
            index_list_find(&checkout->index, entry->path) != entry) {
            continue;
        }
        const struct index_entry *final = index_list_find(&tip, entry->path);
        struct version target = final != NULL ? final->version : absent_like(&entry->version);
        if (entry->stage > 0 || (!version_equal(&entry->version, &target) &&
                                 is_superseded(checkout, entry, entry->path))) {
            edit_index(checkout, entry->path, &target);
        }
    }
    return 0;
}

static int plan_index(struct checkout *checkout, struct changes *moved, struct error *error)
{
    const struct checkout_request *request = &checkout->request;
    char empty[GIT_ID_SIZE] = "";
    if ((request->tip_before == NULL &&
         git_run_for_id(&checkout->git, GIT_ARGUMENTS("mktree"), NULL, empty, error) < 0) ||
        changes_between(&checkout->git, request->tip_before != NULL ? request->tip_before : empty,
                        request->tip_after, moved, error) < 0 ||
        find_outside(checkout, moved, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moved->count; index++) {
        if (plan_entry(checkout, &moved->items[index], error) < 0) {
            return -1;
        }
    }
    return request->concludes ? plan_conflicts(checkout, moved, error) : 0;
}

int checkout_plan(const struct checkout_request *request, struct checkout *checkout,
                  struct error *error)
{
    AUTO_CHANGES struct changes moved = {0};
    AUTO_CHANGES struct changes given = {0};
    *checkout = (struct checkout){.request = *request, .index_edits = json_array()};
    open_quarantine(request, &checkout->git);
    if (request->real != NULL) {
        AUTO_FREE char *objects = path_join(request->real->common_directory, "objects");
        git_borrow_objects(&checkout->git, objects);
        if (index_list_read(&request->real->git, &checkout->index, error) < 0) {
            return -1;
        }
    }
    if ((request->tip_after != NULL && plan_index(checkout, &moved, error) < 0) ||
        (request->files_after != NULL &&
         changes_between(&checkout->git, request->files_before, request->files_after, &given,
                         error) < 0) ||
        plan_files(checkout, request->files_after != NULL ? &given : &moved, error) < 0) {
        return -1;
    }
    strings_sort_unique(&checkout->conflicts);
    return 0;
}

static enum edit_kind kind_of(const struct change *change)
{
    if (change->after.mode == MODE_SUBMODULE) {
        return EDIT_DIRECTORY;
    }
    return change->after.mode == MODE_ABSENT ? EDIT_REMOVE : EDIT_WRITE;
}

void checkout_add_edits(const struct checkout *checkout, const char *prefix, const char *source,
                        struct edits *edits)
{
    for (size_t index = 0; index < checkout->files.count; index++) {
        const struct change *change = &checkout->files.items[index];
        AUTO_FREE char *path = path_join(prefix, change->path);
        char *mark = checkout->marks.items[index];
        edits_add(edits, (struct edit){.path = path,
                                       .kind = kind_of(change),
                                       .found = mark[0] != '\0' ? mark : NULL,
                                       .source = source,
                                       .same_mode = change->before.mode == change->after.mode});
    }
}

/* The new tree goes in the index whole, for its .gitattributes. */
int checkout_write(const struct checkout *checkout, const char *directory, struct error *error)
{
    const struct checkout_request *request = &checkout->request;
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_BUFFER struct buffer paths = {0};
    for (size_t index = 0; index < checkout->files.count; index++) {
        const struct change *change = &checkout->files.items[index];
        if (kind_of(change) == EDIT_WRITE) {
            version_append_entry(&entries, change->path, &change->after);
            buffer_append(&paths, change->path, strlen(change->path) + 1);
        }
    }
    if (paths.length == 0) {
        return 0;
    }
    AUTO_GIT struct git git = {0};
    open_real(checkout, directory, &git);
    git_set_setting(&git, "core.sparseCheckout", "false");
    const char *tree = request->files_after != NULL ? request->files_after : request->tip_after;
    return directory_make(directory, 0700, error) < 0 ||
                   fill_index(&checkout->git, tree, &entries, error) < 0
               ? -1
               : git_run(&git, GIT_ARGUMENTS("checkout-index", "-f", "-z", "--stdin"), &paths, NULL,
                         error);
}

int checkout_trees(const struct checkout *checkout, char present[GIT_ID_SIZE],
                   char target[GIT_ID_SIZE], struct error *error)
{
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    for (size_t index = 0; index < checkout->files.count; index++) {
        const struct change *change = &checkout->files.items[index];
        struct version old = as_file(&change->before);
        struct version new = as_file(&change->after);
        version_append_entry(&before, change->path, &old);
        version_append_entry(&after, change->path, &new);
    }
    return tree_build(&checkout->git, NULL, &before, present, error) < 0
               ? -1
               : tree_build(&checkout->git, NULL, &after, target, error);
}

void checkout_finish(struct checkout *checkout)
{
    git_finish(&checkout->git);
    index_list_finish(&checkout->index);
    index_list_finish(&checkout->outside);
    changes_finish(&checkout->files);
    strings_finish(&checkout->marks);
    strings_finish(&checkout->conflicts);
    strings_finish(&checkout->merged);
    json_release(&checkout->index_edits);
}
