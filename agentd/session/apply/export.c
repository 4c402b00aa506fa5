#include "agentd/session/apply/export.h"

#include "agentd/session/apply/ref_names.h"
#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>
#include <string.h>

#define GIT_INSIDE "/run/chock-export"

enum { TIPS_LIMIT = 256 << 20 };

struct exporter {
    const struct export_request *request;
    const struct record *record;
    const struct store *store;
    const struct baseline *baseline; /* All empty without git. */
    struct sandbox *sandbox;
    char *home;
    struct walk_cursor files;
    struct strings checkouts; /* As for staging_run. */
    struct export_result *result;
};

static void exporter_finish(struct exporter *exporter)
{
    sandbox_release(&exporter->sandbox);
    free(exporter->home);
    walk_cursor_finish(&exporter->files);
    strings_finish(&exporter->checkouts);
}

static char *path_inside(const struct exporter *exporter, const char *prefix, const char *name)
{
    AUTO_FREE char *path = path_join(prefix, name);
    return path_join(exporter->record->root, path);
}

/* A fresh git directory, so that the session's settings count for nothing. */
static void open_ours(const struct exporter *exporter, const char *prefix, struct git *git)
{
    AUTO_FREE char *top = path_inside(exporter, prefix, ".");
    git_init_private(git, GIT_INSIDE, top);
    git_set_variable(git, "HOME", exporter->home);
    git->sandbox = exporter->sandbox;
}

/* The session's own, asked only for its refs and its index. */
static void open_theirs(const struct exporter *exporter, const char *prefix, struct git *git)
{
    AUTO_FREE char *top = path_inside(exporter, prefix, ".");
    AUTO_FREE char *directory = path_inside(exporter, prefix, ".git");
    git_init_private(git, directory, top);
    git->sandbox = exporter->sandbox;
}

static char *model_path(const struct exporter *exporter, const char *name)
{
    return xasprintf("%s/" STORE_GIT "/%zu/%s", exporter->store->directory,
                     exporter->baseline->number, name);
}

static int make_git_directory(const struct exporter *exporter, const char *path,
                              struct error *error)
{
    AUTO_FREE char *model = model_path(exporter, ".");
    AUTO_FREE char *objects = path_inside(exporter, exporter->baseline->prefix, ".git/objects");
    AUTO_BUFFER struct buffer alternates = {0};
    buffer_printf(&alternates, STORE_OBJECTS_INSIDE "/%zu\n", exporter->baseline->number);
    git_append_quoted(&alternates, objects, strlen(objects));
    int made = exporter->record->git ? git_directory_duplicate(path, model, alternates.data, error)
                                     : git_directory_create(path, NULL, NULL, error);
    return made < 0 ? -1 : copy_hand_over(path, error);
}

static int start_sandbox(struct exporter *exporter, struct error *error)
{
    const struct record *record = exporter->record;
    AUTO_FREE char *git = path_join(exporter->request->directory, EXPORT_GIT);
    AUTO_FREE char *tree = store_path(exporter->store, STORE_TREE);
    AUTO_FREE char *objects = store_path(exporter->store, STORE_OBJECTS);
    if (path_home(&exporter->home, error) < 0 || make_git_directory(exporter, git, error) < 0 ||
        walk_cursor_open(&exporter->files, tree, error) < 0) {
        return -1;
    }
    AUTO_PLAN struct sandbox_plan plan = {0};
    plan_add_system(&plan, exporter->home);
    plan_add(&plan, PLAN_WRITE, GIT_INSIDE, git);
    plan_add(&plan, PLAN_READ_OWN, STORE_OBJECTS_INSIDE, objects);
    plan_add(&plan, PLAN_READ_OWN, record->root, tree);
    return sandbox_create(&plan, &exporter->sandbox, error);
}

/* The size of something in the copy, or -1 if it is absent. */
static off_t size_of(struct exporter *exporter, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    struct stat status;
    return walk_cursor_stat(&exporter->files, path, &status) ? status.st_size : -1;
}

static char *ask_line(const struct git *theirs, const char *const *arguments)
{
    AUTO_STRINGS struct strings lines = {0};
    git_run_for_list(theirs, arguments, NULL, '\n', &lines, &(struct error){0});
    return lines.count == 1 ? xstrdup(lines.items[0]) : NULL;
}

/* With no refs, or no git directory at all, the working files are still worth having. */
static void assume_given_refs(const struct exporter *exporter, struct export_checkout *own)
{
    git_refs_finish(&exporter->result->refs);
    git_refs_add_all(&exporter->result->refs, &exporter->baseline->refs);
    text_replace(&own->branch, exporter->baseline->branch);
    text_copy(own->head, sizeof(own->head), exporter->baseline->start.base);
}

static void read_refs(struct exporter *exporter, const struct git *theirs,
                      struct export_checkout *own)
{
    AUTO_STRINGS struct strings lines = {0};
    if (git_run_for_list(theirs,
                         GIT_ARGUMENTS("for-each-ref", "--format=%(objectname) %(refname) %(HEAD)"),
                         NULL, '\n', &lines, &(struct error){0}) < 0) {
        assume_given_refs(exporter, own);
        return;
    }
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_STRINGS struct strings words = {0};
        strings_split(&words, lines.items[index], strlen(lines.items[index]), ' ');
        if (words.count < 2 || !object_id_is_valid(words.items[0])) {
            continue;
        }
        git_refs_add(&exporter->result->refs, words.items[1], words.items[0], words.items[0], NULL);
        if (words.count > 2) {
            text_replace(&own->branch, words.items[1]);
            text_copy(own->head, sizeof(own->head), words.items[0]);
        }
    }
    git_refs_sort(&exporter->result->refs);
    if (own->branch == NULL &&
        git_run_for_id(theirs, GIT_ARGUMENTS("rev-parse", "--verify", "HEAD^{commit}"), NULL,
                       own->head, &(struct error){0}) < 0) {
        own->branch = ask_line(theirs, GIT_ARGUMENTS("symbolic-ref", "HEAD"));
    }
}

static void place_checkout(struct exporter *exporter, struct export_checkout *checkout,
                           const char *path)
{
    const char *root = exporter->record->root;
    AUTO_FREE char *plain = path_absolute(path, root);
    const char *prefix = path_is_within(plain, root) ? path_below(plain, root) : "";
    if (prefix[0] != '\0' && manifest_git_part(prefix) == NULL &&
        !strings_contain(&exporter->checkouts, prefix) && size_of(exporter, prefix, ".git") > 0) {
        checkout->prefix = xstrdup(prefix);
        strings_add(&exporter->checkouts, prefix);
    }
}

static void find_linked(struct exporter *exporter, const struct git *theirs)
{
    struct export_result *result = exporter->result;
    AUTO_STRINGS struct strings lines = {0};
    if (size_of(exporter, exporter->baseline->prefix, ".git/worktrees") >= 0) {
        git_run_for_list(theirs, GIT_ARGUMENTS("worktree", "list", "--porcelain"), NULL, '\n',
                         &lines, &(struct error){0});
    }
    struct export_checkout *checkout = NULL;
    for (size_t index = 1; index < lines.count; index++) {
        const char *line = lines.items[index];
        const char *value = line + strcspn(line, " ");
        value += *value == ' ' ? 1 : 0;
        if (text_starts_with(line, "worktree ")) {
            if (result->checkout_count == EXPORT_MAX_CHECKOUTS) {
                break;
            }
            checkout = ARRAY_PUSH(result->checkouts, result->checkout_count);
            place_checkout(exporter, checkout, value);
        } else if (checkout != NULL && text_starts_with(line, "branch ")) {
            text_replace(&checkout->branch, value);
        } else if (checkout != NULL && text_starts_with(line, "HEAD ") &&
                   object_id_is_valid(value) && value[strspn(value, "0")] != '\0') {
            text_copy(checkout->head, sizeof(checkout->head), value);
        }
    }
    strings_sort(&exporter->checkouts);
}

/*
 * A merge or a pick that lacks only its commit gets one. But the developer's own is not concluded
 * for them, and nor is one with conflicts.
 */
static void read_operation(struct exporter *exporter, const struct git *theirs,
                           const char *directory, struct export_checkout *checkout,
                           char merging[GIT_ID_SIZE])
{
    static const char *const markers[][2] = {
        {"rebase-merge", "rebase"},          {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
        {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
    };
    off_t size = -1;
    for (size_t index = 0; index < ARRAY_LENGTH(markers) && size < 0; index++) {
        size = size_of(exporter, directory, markers[index][0]);
        checkout->unfinished = size >= 0 ? markers[index][1] : NULL;
    }
    AUTO_BUFFER struct buffer conflicts = {0};
    struct error ignored = {0};
    if (size < 0 || text_equal(checkout->unfinished, "rebase") ||
        exporter->baseline->operation.name != NULL || size > GIT_ID_SIZE ||
        git_run(theirs, GIT_ARGUMENTS("ls-files", "-u"), NULL, &conflicts, &ignored) < 0 ||
        conflicts.length > 0) {
        return;
    }
    if (!text_equal(checkout->unfinished, "merge") ||
        git_run_for_id(theirs, GIT_ARGUMENTS("rev-parse", "--verify", "MERGE_HEAD^{commit}"), NULL,
                       merging, &ignored) == 0) {
        checkout->unfinished = NULL;
    }
}

static void read_skipped(const struct git *theirs, struct export_checkout *checkout)
{
    AUTO_STRINGS struct strings entries = {0};
    git_run_for_list(theirs, GIT_ARGUMENTS("ls-files", "-z", "-t"), NULL, '\0', &entries,
                     &(struct error){0});
    for (size_t index = 0; index < entries.count; index++) {
        if (text_starts_with(entries.items[index], "S ")) {
            strings_add(&checkout->skipped, entries.items[index] + strlen("S "));
        }
    }
    strings_sort(&checkout->skipped);
}

static void read_state(struct exporter *exporter, const struct git *theirs, bool is_linked,
                       struct export_checkout *checkout, char merging[GIT_ID_SIZE])
{
    const char *root = exporter->record->root;
    AUTO_FREE char *directory =
        is_linked ? ask_line(theirs, GIT_ARGUMENTS("rev-parse", "--absolute-git-dir"))
                  : path_inside(exporter, checkout->prefix, ".git");
    AUTO_FREE char *plain = path_absolute(directory != NULL ? directory : "/", root);
    if (path_is_within(plain, root)) {
        read_operation(exporter, theirs, path_below(plain, root), checkout, merging);
    }
    if (is_linked || merging[0] != '\0' ||
        !text_equal(checkout->head, exporter->baseline->start.base)) {
        read_skipped(theirs, checkout);
    }
    /* The files would lack what the merge brings to the paths that are not checked out. */
    if (merging[0] != '\0' && checkout->skipped.count > 0) {
        checkout->unfinished = "merge";
    }
}

static int commit_files(struct exporter *exporter, size_t number, struct staging_result *staged,
                        struct error *error)
{
    struct export_checkout *checkout = &exporter->result->checkouts[number];
    const struct record_start *start = &exporter->baseline->start;
    AUTO_GIT struct git ours = {0};
    AUTO_GIT struct git theirs = {0};
    AUTO_FREE char *index = xasprintf(GIT_INSIDE "/index-%zu", number);
    open_ours(exporter, checkout->prefix, &ours);
    open_theirs(exporter, checkout->prefix, &theirs);
    git_set_variable(&ours, "GIT_INDEX_FILE", index);
    char merging[GIT_ID_SIZE] = "";
    if (exporter->record->git) {
        read_state(exporter, &theirs, number > 0, checkout, merging);
    }
    const char *head = checkout->head;
    const char *linked_start = head[0] != '\0' ? head : "--empty";
    const struct staging_request request = {
        .workspace = exporter->request->workspace,
        .changed = exporter->request->changed,
        .checkouts = &exporter->checkouts,
        .prefix = checkout->prefix,
        .is_new = number > 0,
        .ours = &ours,
        .theirs = &theirs,
        .snapshot = number > 0 ? linked_start : start->snapshot,
        .base = number > 0 ? head : start->base,
        .head = head,
    };
    char tree[GIT_ID_SIZE];
    /* The directory's name is random, so no commit of the session's can build on this one. */
    AUTO_FREE char *message =
        xasprintf("Working files %zu of %s", number, path_base(exporter->request->directory));
    if (staging_run(&request, staged, error) < 0 ||
        git_run_for_id(&ours, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error) < 0) {
        return -1;
    }
    return git_run_for_id(&ours,
                          GIT_ARGUMENTS("commit-tree", "-m", message, tree,
                                        head[0] != '\0' ? "-p" : NULL, head,
                                        merging[0] != '\0' ? "-p" : NULL, merging),
                          NULL, checkout->files, error);
}

static int pack(const struct exporter *exporter, struct error *error)
{
    const struct export_result *result = exporter->result;
    const struct baseline *baseline = exporter->baseline;
    AUTO_BUFFER struct buffer range = {0};
    for (size_t index = 0; index < result->checkout_count; index++) {
        const struct export_checkout *checkout = &result->checkouts[index];
        const char *tip = checkout->files[0] != '\0' ? checkout->files : checkout->head;
        buffer_printf(&range, "%s%s", tip, tip[0] != '\0' ? "\n" : "");
    }
    for (size_t index = 0; index < result->refs.count; index++) {
        const struct git_ref *ref = &result->refs.items[index];
        const struct git_ref *given = git_refs_find(&baseline->refs, ref->name);
        if (ref_name_short(ref->name) != NULL &&
            (given == NULL || !text_equal(given->id, ref->id))) {
            buffer_printf(&range, "%s\n", ref->id);
        }
    }
    AUTO_FREE char *given = model_path(exporter, STORE_GIVEN);
    AUTO_GIT struct git ours = {0};
    open_ours(exporter, baseline->prefix, &ours);
    if (exporter->record->git) {
        buffer_printf(&range, "^%s\n", baseline->start.snapshot);
    }
    if ((exporter->record->git && file_read(given, TIPS_LIMIT, &range, error) < 0) ||
        tree_remove(exporter->request->pack, error) < 0) {
        return -1;
    }
    return git_run_to_file(&ours,
                           GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--stdout", "--window=1",
                                         "--missing=allow-any"),
                           &range, exporter->request->pack, error);
}

/* One ref with a broken history, as after a shallow fetch, must not cost the rest of the work. */
static int pack_what_can_be(struct exporter *exporter, struct error *error)
{
    struct export_result *result = exporter->result;
    if (pack(exporter, error) == 0) {
        return 0;
    }
    if (!text_starts_with(error->message, "git pack-objects:")) {
        return -1;
    }
    error_clear(error);
    git_refs_finish(&result->refs);
    git_refs_add_all(&result->refs, &exporter->baseline->refs);
    result->lost_refs = true;
    return pack(exporter, error);
}

static int export_all(struct exporter *exporter, struct staging_result *staged, struct error *error)
{
    struct export_result *result = exporter->result;
    struct export_checkout *own = ARRAY_PUSH(result->checkouts, result->checkout_count);
    own->prefix = xstrdup(exporter->baseline->prefix);
    strings_add_vector(&exporter->checkouts, strings_vector(&exporter->record->nested));
    if (exporter->record->git) {
        AUTO_GIT struct git theirs = {0};
        open_theirs(exporter, own->prefix, &theirs);
        read_refs(exporter, &theirs, own);
        find_linked(exporter, &theirs);
    }
    for (size_t number = 0; number < result->checkout_count; number++) {
        if (result->checkouts[number].prefix != NULL &&
            commit_files(exporter, number, staged, error) < 0) {
            return -1;
        }
    }
    return pack_what_can_be(exporter, error);
}

int export_work(const struct export_request *request, struct export_result *result,
                struct staging_result *staged, struct error *error)
{
    const struct baseline none = {.prefix = (char *)""};
    CLEANUP(exporter_finish)
    struct exporter exporter = {
        .request = request,
        .record = workspace_record(request->workspace),
        .store = workspace_store(request->workspace),
        .baseline = request->baseline != NULL ? request->baseline : &none,
        .files = WALK_CURSOR_INIT,
        .result = result,
    };
    if (start_sandbox(&exporter, error) < 0 || export_all(&exporter, staged, error) < 0) {
        return error_wrap(error, "cannot export the work");
    }
    return 0;
}

void export_result_finish(struct export_result *result)
{
    for (size_t index = 0; index < result->checkout_count; index++) {
        free(result->checkouts[index].prefix);
        free(result->checkouts[index].branch);
        strings_finish(&result->checkouts[index].skipped);
    }
    free(result->checkouts);
    git_refs_finish(&result->refs);
    *result = (struct export_result){0};
}
