#include "agentd/session/apply/export.h"

#include "agentd/session/apply/names.h"
#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define GIT_INSIDE "/run/chock-export"

enum { TIPS_LIMIT = 256 << 20 };

struct exporter {
    const struct export_request *request;
    const struct record *record;
    const struct store *store;
    struct sandbox *sandbox;
    struct git ours; /* A fresh git directory, so that the session's settings count for nothing. */
    struct git theirs; /* The session's own, asked only for its HEAD and its index. */
    struct walk_cursor files;
    char head[GIT_ID_SIZE];
    struct strings snapshot; /* The paths in it. Sorted. */
    struct strings removed;
    struct strings updated;
};

static void exporter_finish(struct exporter *exporter)
{
    sandbox_release(&exporter->sandbox);
    git_finish(&exporter->ours);
    git_finish(&exporter->theirs);
    walk_cursor_finish(&exporter->files);
    strings_finish(&exporter->snapshot);
    strings_finish(&exporter->removed);
    strings_finish(&exporter->updated);
}

static char *upper_path(const struct exporter *exporter, size_t overlay)
{
    return xasprintf("%s/" STORE_SCRATCH "/%zu/upper", exporter->store->directory, overlay);
}

static int make_git_directory(const struct exporter *exporter, const char *path,
                              struct error *error)
{
    AUTO_FREE char *model = store_path(exporter->store, STORE_GIT "/0");
    AUTO_FREE char *objects = path_join(exporter->record->root, ".git/objects");
    AUTO_BUFFER struct buffer alternates = {0};
    buffer_append_text(&alternates, STORE_OBJECTS_INSIDE "/0\n");
    git_append_quoted(&alternates, objects, strlen(objects));
    int made = exporter->record->git ? git_directory_duplicate(path, model, alternates.data, error)
                                     : git_directory_create(path, NULL, NULL, error);
    return made < 0 ? -1 : copy_hand_over(path, error);
}

/* Of an overlay only the session's own files are shown. It may still be mounted elsewhere. */
static int start_sandbox(struct exporter *exporter, struct error *error)
{
    const struct record *record = exporter->record;
    AUTO_FREE char *home = NULL;
    AUTO_FREE char *git = path_join(exporter->request->directory, EXPORT_GIT);
    AUTO_FREE char *tree = store_path(exporter->store, STORE_TREE);
    AUTO_FREE char *objects = store_path(exporter->store, STORE_OBJECTS);
    AUTO_FREE char *theirs = path_join(record->root, ".git");
    if (path_home(&home, error) < 0 || make_git_directory(exporter, git, error) < 0 ||
        walk_cursor_open(&exporter->files, tree, error) < 0) {
        return -1;
    }
    AUTO_PLAN struct sandbox_plan plan = {0};
    plan_add_system(&plan, home);
    plan_add(&plan, PLAN_WRITE, GIT_INSIDE, git);
    plan_add(&plan, PLAN_READ_OWN, STORE_OBJECTS_INSIDE, objects);
    plan_add(&plan, PLAN_READ_OWN, record->root, tree);
    for (size_t index = 0; index < record->overlays.count; index++) {
        AUTO_FREE char *target = path_join(record->root, record->overlays.items[index]);
        AUTO_FREE char *upper = upper_path(exporter, index);
        if (walk_reaches_directory(tree, record->overlays.items[index])) {
            plan_add(&plan, PLAN_READ_OWN, target, upper);
        }
    }
    if (sandbox_create(&plan, &exporter->sandbox, error) < 0) {
        return -1;
    }
    git_init_private(&exporter->ours, GIT_INSIDE, record->root);
    git_init_private(&exporter->theirs, theirs, record->root);
    exporter->ours.sandbox = exporter->sandbox;
    exporter->theirs.sandbox = exporter->sandbox;
    git_set_variable(&exporter->ours, "HOME", home);
    return 0;
}

/* Whether a file or a link is at a path, as the sandbox sees it. */
static bool has_file(struct exporter *exporter, const char *path)
{
    const struct strings *overlays = &exporter->record->overlays;
    AUTO_WALK_CURSOR struct walk_cursor upper = WALK_CURSOR_INIT;
    struct walk_cursor *files = &exporter->files;
    for (size_t index = 0; index < overlays->count && files != &upper; index++) {
        if (path_is_within(path, overlays->items[index])) {
            AUTO_FREE char *top = upper_path(exporter, index);
            walk_cursor_open(&upper, top, &(struct error){0});
            files = &upper;
            path = path_below(path, overlays->items[index]);
        }
    }
    struct stat status;
    return walk_cursor_stat(files, path, &status) &&
           (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode));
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

static void add_file(struct exporter *exporter, const char *path, struct export_result *result)
{
    if (!name_is_git(path)) {
        strings_add(&exporter->updated, path);
    } else if (result->git_name == NULL) {
        result->git_name = xstrdup(path);
    }
}

/* The manifest, not git's index, says what changed, so no trick with file times hides anything. */
static void choose_changed(struct exporter *exporter, struct export_result *result)
{
    const struct strings *changed = exporter->request->changed;
    for (size_t index = 0; index < changed->count; index++) {
        const char *path = changed->items[index];
        if (exporter->record->git && !strings_search(&exporter->snapshot, path)) {
            continue;
        }
        if (has_file(exporter, path)) {
            add_file(exporter, path, result);
        } else {
            strings_add(&exporter->removed, path);
        }
    }
}

/* A file that was ignored at the start is still the developer's when a rule stops ignoring it. */
static bool is_untouched(const struct exporter *exporter, const char *path)
{
    return manifest_find(workspace_manifest(exporter->request->workspace), path) != NULL &&
           !strings_search(exporter->request->changed, path);
}

static int choose_new(struct exporter *exporter, struct export_result *result, struct error *error)
{
    const struct record *record = exporter->record;
    AUTO_STRINGS struct strings others = {0};
    if (list_paths(&exporter->ours, GIT_ARGUMENTS("ls-files", "-z", "-o", "--exclude-standard"),
                   &others, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < others.count; index++) {
        char *path = others.items[index];
        if (is_untouched(exporter, path)) {
            continue;
        }
        if (!text_ends_with(path, "/")) {
            add_file(exporter, path, result);
            continue;
        }
        path[strlen(path) - 1] = '\0';
        if (!strings_search(&record->nested, path)) {
            strings_add(&result->repositories, path);
        }
    }
    for (size_t index = 0; index < record->nested.count; index++) {
        const char *path = record->nested.items[index];
        AUTO_FREE char *head = path_join(path, ".git/HEAD");
        if (strings_search(&exporter->snapshot, path) && has_file(exporter, head)) {
            strings_add(&exporter->updated, path);
        }
    }
    return 0;
}

/* A path that is in the snapshot and was a directory is a submodule, checked out or not. */
static void choose_removed_submodules(struct exporter *exporter, struct export_result *result)
{
    const struct manifest *manifest = workspace_manifest(exporter->request->workspace);
    for (size_t index = 0; index < exporter->snapshot.count; index++) {
        const char *path = exporter->snapshot.items[index];
        const struct manifest_entry *entry = manifest_find(manifest, path);
        struct stat status;
        if (entry == NULL || !entry->is_directory) {
            continue;
        }
        if (!strings_search(&exporter->record->nested, path)) {
            strings_add(&result->empty_submodules, path);
        }
        if (!walk_cursor_stat(&exporter->files, path, &status)) {
            strings_add(&exporter->removed, path);
        }
    }
}

/* Follows `git add --force` and `git rm --cached`. A broken index is passed over. */
static int follow_index(struct exporter *exporter, struct export_result *result,
                        struct error *error)
{
    const char *base = exporter->record->start.base;
    AUTO_STRINGS struct strings tracked = {0};
    AUTO_STRINGS struct strings deleted = {0};
    AUTO_STRINGS struct strings ignored = {0};
    if (list_paths(&exporter->theirs, GIT_ARGUMENTS("ls-files", "-z"), &tracked,
                   &(struct error){0}) < 0) {
        return 0;
    }
    for (size_t index = 0; index < tracked.count; index++) {
        const char *path = tracked.items[index];
        if (!strings_search(&exporter->snapshot, path) && has_file(exporter, path)) {
            add_file(exporter, path, result);
        }
    }
    if (base[0] == '\0' || exporter->head[0] == '\0' || text_equal(base, exporter->head)) {
        return 0;
    }
    if (list_paths(&exporter->ours,
                   GIT_ARGUMENTS("diff-tree", "-r", "-z", "--name-only", "--diff-filter=D", base,
                                 exporter->head),
                   &deleted, error) < 0 ||
        list_paths(&exporter->ours, GIT_ARGUMENTS("ls-files", "-z", "-ci", "--exclude-standard"),
                   &ignored, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < deleted.count; index++) {
        const char *path = deleted.items[index];
        if (!strings_search(&tracked, path) &&
            (strings_search(&ignored, path) || !has_file(exporter, path))) {
            strings_add(&exporter->removed, path);
        }
    }
    return 0;
}

static bool has_other_commits(const struct exporter *exporter)
{
    AUTO_FREE char *given = store_path(exporter->store, STORE_GIT "/0/" STORE_GIVEN);
    AUTO_BUFFER struct buffer known = {0};
    AUTO_BUFFER struct buffer found = {0};
    struct error ignored = {0};
    if (exporter->head[0] != '\0') {
        buffer_printf(&known, "^%s\n", exporter->head);
    }
    return file_read(given, TIPS_LIMIT, &known, &ignored) == 0 &&
           git_run(&exporter->theirs, GIT_ARGUMENTS("rev-list", "-n1", "--all", "--stdin"), &known,
                   &found, &ignored) == 0 &&
           found.length > 0;
}

static int stage(struct exporter *exporter, struct export_result *result, struct error *error)
{
    const struct record *record = exporter->record;
    const struct git *git = &exporter->ours;
    if (record->git &&
        (git_run(git, GIT_ARGUMENTS("read-tree", record->start.snapshot), NULL, NULL, error) < 0 ||
         list_paths(git, GIT_ARGUMENTS("ls-files", "-z"), &exporter->snapshot, error) < 0)) {
        return -1;
    }
    choose_changed(exporter, result);
    choose_removed_submodules(exporter, result);
    if (record->git) {
        /* With no HEAD, or no git directory at all, the working files are still worth having. */
        git_run_for_id(&exporter->theirs, GIT_ARGUMENTS("rev-parse", "--verify", "HEAD^{commit}"),
                       NULL, exporter->head, &(struct error){0});
        result->other_commits = has_other_commits(exporter);
        if (choose_new(exporter, result, error) < 0 || follow_index(exporter, result, error) < 0) {
            return -1;
        }
    }
    return git_update_index(git, NULL, &exporter->updated, error) < 0
               ? -1
               : git_update_index(git, &exporter->removed, NULL, error);
}

static int pack(const struct exporter *exporter, struct export_result *result, struct error *error)
{
    const struct record_start *start = &exporter->record->start;
    const struct git *git = &exporter->ours;
    char tree[GIT_ID_SIZE];
    if (git_run_for_id(git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error) < 0 ||
        git_run_for_id(git,
                       GIT_ARGUMENTS("commit-tree", "-m", "Working files", tree,
                                     exporter->head[0] != '\0' ? "-p" : NULL, exporter->head),
                       NULL, result->tip, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer range = {0};
    const char *const known[] = {start->base, start->snapshot};
    buffer_printf(&range, "%s\n", result->tip);
    for (size_t index = 0; index < ARRAY_LENGTH(known); index++) {
        if (known[index][0] != '\0') {
            buffer_printf(&range, "^%s\n", known[index]);
        }
    }
    return git_run_to_file(git,
                           GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--stdout", "--window=1",
                                         "--missing=allow-any"),
                           &range, exporter->request->pack, error);
}

int export_work(const struct export_request *request, struct export_result *result,
                struct error *error)
{
    CLEANUP(exporter_finish)
    struct exporter exporter = {
        .request = request,
        .record = workspace_record(request->workspace),
        .store = workspace_store(request->workspace),
        .files = WALK_CURSOR_INIT,
    };
    if (start_sandbox(&exporter, error) < 0 || stage(&exporter, result, error) < 0 ||
        pack(&exporter, result, error) < 0) {
        return error_wrap(error, "cannot export the work");
    }
    return 0;
}

void export_result_finish(struct export_result *result)
{
    strings_finish(&result->repositories);
    strings_finish(&result->empty_submodules);
    free(STEAL(result->git_name));
}
