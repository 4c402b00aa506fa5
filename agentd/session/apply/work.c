#include "agentd/session/apply/work.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/export.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMMIT_LIMIT = 1 << 20 };

int work_refuse(struct error *error)
{
    error_wrap(error, "the work is refused");
    error->kind = ERROR_WORK_REFUSED;
    return -1;
}

static int open_quarantine(struct work *work, struct error *error)
{
    const struct store *store = workspace_store(work->workspace);
    AUTO_FREE char *temporary = store_path(store, STORE_TEMPORARY);
    AUTO_FREE char *directory = path_join(temporary, "XXXXXX");
    if (directory_make(temporary, 0700, error) < 0) {
        return -1;
    }
    if (mkdtemp(directory) == NULL) {
        return error_errno(error, "cannot make a directory in %s", temporary);
    }
    work->directory = STEAL(directory);
    work->quarantine = path_join(work->directory, "quarantine");
    AUTO_FREE char *empty = path_join(work->directory, "empty");
    AUTO_FREE char *model = store_path(store, STORE_GIT "/0");
    git_init_private(&work->git, work->quarantine, empty);
    work->git.limited = true;
    if (directory_make(empty, 0700, error) < 0) {
        return -1;
    }
    return work->record->git ? git_directory_duplicate(work->quarantine, model,
                                                       "../../../../" STORE_OBJECTS "/0", error)
                             : git_directory_create(work->quarantine, NULL, NULL, error);
}

static int check_pack_size(const char *pack, struct error *error)
{
    AUTO_CLOSE int fd = open(pack, O_RDONLY | O_CLOEXEC);
    uint32_t header[3] = {0}; /* Signature, version and number of objects. */
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || read(fd, header, sizeof(header)) < 0) {
        return error_errno(error, "cannot read %s", pack);
    }
    if (status.st_size > WORK_MAX_PACK_BYTES || ntohl(header[2]) > WORK_MAX_OBJECTS) {
        error_set(error, "it is larger than the limit of %d MiB and %d files and directories",
                  WORK_MAX_PACK_BYTES >> 20, WORK_MAX_OBJECTS);
        return work_refuse(error);
    }
    return 0;
}

/* What the objects refer to is checked later, for exactly those that would land. */
static int admit_pack(const struct work *work, const char *pack, struct error *error)
{
    if (check_pack_size(pack, error) < 0) {
        return -1;
    }
    if (git_run_from_file(&work->git, GIT_ARGUMENTS("index-pack", "--stdin", "--fsck-objects"),
                          pack, error) == 0) {
        return 0;
    }
    if (strstr(error->message, "hasDotgit") != NULL) {
        error_set(error, "one of its commits holds a .git entry");
    } else if (strstr(error->message, "fsck error") == NULL) {
        return -1;
    }
    return work_refuse(error);
}

static int read_commit(const struct work *work, const char *id, struct work_commit *commit,
                       struct error *error)
{
    AUTO_BUFFER struct buffer text = {.limit = COMMIT_LIMIT};
    if (git_run(&work->git, GIT_ARGUMENTS("cat-file", "commit", id), NULL, &text, error) < 0) {
        return -1;
    }
    const char *start = buffer_text(&text);
    AUTO_FREE char *line = xstrndup(start, strcspn(start, "\n"));
    if (!text_starts_with(line, "tree ") || !object_id_is_valid(line + strlen("tree "))) {
        return error_set(error, "commit %s names no tree", id);
    }
    const char *body = strstr(start, "\n\n");
    text_copy(commit->tree, sizeof(commit->tree), line + strlen("tree "));
    commit->message = commit_message_clean(body != NULL ? body : "");
    return 0;
}

static int read_commits(struct work *work, const char *tip, struct error *error)
{
    const char *base = work->record->start.base;
    AUTO_STRINGS struct strings ids = {0};
    AUTO_FREE char *most = xasprintf("-n%d", WORK_MAX_COMMITS + 2);
    AUTO_FREE char *tree = xasprintf("%s^{tree}", tip);
    if (git_run_for_id(&work->git, GIT_ARGUMENTS("rev-parse", "--verify", tree), NULL, work->after,
                       error) < 0 ||
        git_run_for_list(&work->git,
                         GIT_ARGUMENTS("rev-list", "--first-parent", "--reverse", most, tip,
                                       base[0] != '\0' ? "--not" : NULL, base),
                         NULL, '\n', &ids, error) < 0) {
        return -1;
    }
    /* The last one is the exporter's own. */
    for (size_t index = 0; index + 1 < ids.count && ids.count <= WORK_MAX_COMMITS + 1; index++) {
        if (read_commit(work, ids.items[index], ARRAY_PUSH(work->commits, work->commit_count),
                        error) < 0) {
            return -1;
        }
    }
    return 0;
}

static void open_files(const struct work *work, struct git *git)
{
    AUTO_FREE char *index = path_join(work->directory, "files-index");
    git_init_private(git, work->quarantine, work->record->root);
    git_set_variable(git, "GIT_INDEX_FILE", index);
    git_set_setting(git, "core.checkStat", "default");
    git_set_setting(git, "core.trustctime", "true");
    git_set_setting(git, "core.sparseCheckout", "false");
}

/* A path that is not a file or a link is left out. */
static int read_files(const struct work *work, const struct git *files, const struct strings *paths,
                      char tree[GIT_ID_SIZE], struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_STRINGS struct strings present = {0};
    if (walk_cursor_open(&real, work->record->root, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths->count; index++) {
        struct stat status;
        if (walk_cursor_stat(&real, paths->items[index], &status) &&
            (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))) {
            strings_add(&present, paths->items[index]);
        }
    }
    if (git_run(files, GIT_ARGUMENTS("read-tree", "--empty"), NULL, NULL, error) < 0 ||
        git_update_index(files, NULL, &present, error) < 0) {
        return -1;
    }
    return git_run_for_id(files, GIT_ARGUMENTS("write-tree"), NULL, tree, error);
}

static bool is_as_copied(const struct work *work, struct walk_cursor *real, const char *path)
{
    const struct manifest_entry *copied = manifest_find(workspace_manifest(work->workspace), path);
    struct stat status;
    bool present = walk_cursor_stat(real, path, &status);
    if (copied == NULL || copied->is_directory) {
        return !present || (copied != NULL && S_ISDIR(status.st_mode));
    }
    AUTO_FREE char *stamp = present ? manifest_stamp(&status) : NULL;
    AUTO_FREE char *origin = xstrndup(copied->origin, strcspn(copied->origin, "?"));
    return text_equal(stamp, origin);
}

/* Without git no snapshot is stored: the originals stand in for it, where they have not changed. */
static int read_originals(struct work *work, const struct strings *changed, struct error *error)
{
    AUTO_GIT struct git files = {0};
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_STRINGS struct strings visible = {0};
    for (size_t index = 0; index < changed->count; index++) {
        if (!walk_list_covers(&work->record->withheld, changed->items[index])) {
            strings_add(&visible, changed->items[index]);
        }
    }
    open_files(work, &files);
    if (read_files(work, &files, &visible, work->before, error) < 0 ||
        walk_cursor_open(&real, work->record->root, error) < 0) {
        return -1;
    }
    /* After reading them, so that an edit made meanwhile is seen here or when they are replaced. */
    for (size_t index = 0; index < changed->count; index++) {
        if (!is_as_copied(work, &real, changed->items[index])) {
            strings_add(&work->stale, changed->items[index]);
        }
    }
    return 0;
}

/* A repository within the project. Its removal can come back, but no change inside it can. */
static void note_nested(struct work *work, const struct manifest_changes *changed, const char *path)
{
    const struct change *change = changes_find(&work->changes, path);
    if (change != NULL && change->after.mode == MODE_ABSENT) {
        return;
    }
    size_t count = 0;
    for (size_t index = 0; index < changed->files.count; index++) {
        count += path_is_within(changed->files.items[index], path) ? 1 : 0;
    }
    AUTO_FREE char *git_directory = path_join(path, ".git");
    if (count > 0) {
        strings_addf(&work->left_behind,
                     "%zu changed file%s in %s, which is a repository of its own", count,
                     count == 1 ? "" : "s", path);
    } else if (strings_contain(&changed->committed, git_directory)) {
        strings_addf(&work->left_behind, "new branches or commits in %s", git_directory);
    }
}

static void note_left_behind(struct work *work, const struct manifest_changes *changed,
                             const struct export_result *exported)
{
    const struct record *record = work->record;
    for (size_t index = 0; record->git && index < record->nested.count; index++) {
        note_nested(work, changed, record->nested.items[index]);
    }
    for (size_t index = 0; index < exported->staged.empty_submodules.count; index++) {
        note_nested(work, changed, exported->staged.empty_submodules.items[index]);
    }
    for (size_t index = 0; !record->git && index < changed->committed.count; index++) {
        strings_addf(&work->left_behind, "new branches or commits in %s",
                     changed->committed.items[index]);
    }
    for (size_t index = 0; index < exported->staged.repositories.count; index++) {
        strings_addf(&work->left_behind, "%s, which the session made a repository of its own",
                     exported->staged.repositories.items[index]);
    }
    if (exported->other_commits) {
        strings_add(&work->left_behind, "commits on another branch or in a stash");
    }
}

int work_take(struct workspace *workspace, struct work *work, struct error *error)
{
    AUTO_MANIFEST_CHANGES struct manifest_changes changed = {0};
    AUTO_EXPORT_RESULT struct export_result exported = {0};
    work->workspace = workspace;
    work->record = workspace_record(workspace);
    if (workspace_find_changes(workspace, &changed, error) < 0) {
        return -1;
    }
    leftovers_set_aside(workspace, &changed, &(struct strings){0});
    if (changed.files.count == 0 && !changed.refs) {
        leftovers_find(&changed, &work->changes, &work->leftovers);
        return 0;
    }
    if (open_quarantine(work, error) < 0) {
        return -1;
    }
    AUTO_FREE char *pack = path_join(work->directory, "work.pack");
    struct export_request request = {workspace, &changed.files, work->directory, pack};
    text_copy(work->before, sizeof(work->before), work->record->start.snapshot);
    if (export_work(&request, &exported, error) < 0) {
        return -1;
    }
    leftovers_set_aside(workspace, &changed, &exported.staged.ignored);
    if (admit_pack(work, pack, error) < 0 || read_commits(work, exported.tip, error) < 0 ||
        (!work->record->git && read_originals(work, &changed.files, error) < 0) ||
        changes_between(&work->git, work->before, work->after, &work->changes, error) < 0) {
        return -1;
    }
    work->git_name = STEAL(exported.staged.git_name);
    note_left_behind(work, &changed, &exported);
    leftovers_find(&changed, &work->changes, &work->leftovers);
    return 1;
}

int work_diff(const struct work *work, const char *before, const char *after,
              const char *const *options, struct buffer *out, struct error *error)
{
    /* With an index, git would obey the work's own .gitattributes, which can hide a change. */
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *absent = path_join(work->directory, "no-index");
    git_init_private(&git, work->quarantine, work->git.directory);
    git_set_variable(&git, "GIT_INDEX_FILE", absent);
    git.limited = true;
    AUTO_STRINGS struct strings arguments = {0};
    strings_add_vector(&arguments,
                       GIT_ARGUMENTS("diff-tree", "-r", "--no-ext-diff", "--no-textconv"));
    strings_add_vector(&arguments, options);
    strings_add_vector(&arguments, GIT_ARGUMENTS(before, after));
    return git_run(&git, strings_vector(&arguments), NULL, out, error);
}

void work_finish(struct work *work)
{
    if (work->directory != NULL) {
        tree_remove(work->directory, &(struct error){0});
    }
    for (size_t index = 0; index < work->commit_count; index++) {
        free(work->commits[index].message);
    }
    free(work->commits);
    free(work->directory);
    free(work->quarantine);
    free(work->git_name);
    git_finish(&work->git);
    changes_finish(&work->changes);
    leftovers_finish(&work->leftovers);
    strings_finish(&work->stale);
    strings_finish(&work->left_behind);
    *work = (struct work){0};
}
