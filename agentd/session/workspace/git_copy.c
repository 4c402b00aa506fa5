#include "agentd/session/workspace/git_copy.h"

#include "agentd/session/workspace/baseline.h"
#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/history_packs.h"
#include "agentd/session/workspace/renamed_secrets.h"
#include "agentd/session/workspace/snapshot.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { INDEX_LIMIT = 1 << 30 };

/* One repository being copied. */
struct build {
    const struct git_copy_request *request;
    const struct repository *real;
    size_t number;
    char *private_directory;
    char *packs;
    struct git git;        /* On the private directory and the copy's files. */
    struct strings hidden; /* What the real index tracks and the copy must not. */
    struct renamed_secrets renamed;
    struct record_start start;
};

#define AUTO_BUILD CLEANUP(build_finish)

static void build_finish(struct build *build)
{
    free(build->private_directory);
    free(build->packs);
    git_finish(&build->git);
    strings_finish(&build->hidden);
    renamed_secrets_finish(&build->renamed);
}

static bool is_hidden(const struct build *build, const char *path)
{
    return project_scan_hides(build->request->scan, build->real, path) ||
           strings_search(&build->renamed.paths, path);
}

static void locate_private(struct build *build)
{
    const char *store = build->request->store->directory;
    AUTO_FREE char *work_tree = xasprintf("%s/" STORE_TREE "/%s", store, build->real->prefix);
    AUTO_FREE char *objects = xasprintf("%s/" STORE_OBJECTS "/%zu", store, build->number);
    build->private_directory = xasprintf("%s/" STORE_GIT "/%zu", store, build->number);
    build->packs = path_join(objects, "pack");
    git_init_private(&build->git, build->private_directory, work_tree);
    git_set_variable(&build->git, "GIT_OBJECT_DIRECTORY", objects);
    git_set_setting(&build->git, "core.sharedRepository", "0644");
}

static int open_private(struct build *build, struct error *error)
{
    locate_private(build);
    AUTO_FREE char *objects = path_parent(build->packs);
    if (git_directory_make_open(objects, "", error) < 0 ||
        git_directory_make_open(objects, "pack", error) < 0) {
        return -1;
    }
    return git_directory_create(build->private_directory, build->real, NULL, error);
}

/* Appends the entries of HEAD that are not hidden, as update-index reads them. */
static int list_visible(const struct build *build, struct buffer *entries, struct error *error)
{
    const struct repository *real = build->real;
    AUTO_STRINGS struct strings listed = {0};
    if (git_run_for_list(&real->git, GIT_ARGUMENTS("ls-tree", "-r", "-z", real->head), NULL, '\0',
                         &listed, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < listed.count; index++) {
        const char *entry = listed.items[index];
        const char *tab = strchr(entry, '\t');
        if (tab != NULL && !is_hidden(build, tab + 1)) {
            buffer_append(entries, entry, strlen(entry) + 1);
        }
    }
    return 0;
}

/* Without history, the copy starts from one commit that holds what may be seen of HEAD. */
static int make_stand_in(struct build *build, struct error *error)
{
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_FREE char *index = path_join(build->private_directory, "index");
    AUTO_FREE char *shallow = path_join(build->private_directory, "shallow");
    const struct git *git = &build->git;
    char tree[GIT_ID_SIZE];
    if (tree_remove(shallow, error) < 0 || list_visible(build, &entries, error) < 0 ||
        git_run(git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), &entries, NULL, error) <
            0 ||
        git_run_for_id(git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error) < 0 ||
        history_pack_tree(build->real, tree, build->packs, error) < 0 ||
        tree_remove(index, error) < 0) {
        return -1;
    }
    return git_run_for_id(
        git,
        GIT_ARGUMENTS("commit-tree", "-m", "Start of the session", "-m",
                      "The history is left out: it holds a file that is hidden here.", tree),
        NULL, build->start.base, error);
}

static int share_history(struct build *build, struct error *error)
{
    AUTO_FREE char *cache = path_join(build->request->store->project, "cache");
    bool shared = false;
    bool holds_twin = false;
    if (history_packs_share(build->request->scan, build->real, cache, build->packs, &shared,
                            error) < 0 ||
        renamed_secrets_are_in(&build->renamed, &build->git, &holds_twin, error) < 0) {
        return -1;
    }
    build->start.history = shared && !holds_twin;
    if (!holds_twin) {
        return 0;
    }
    return tree_remove(build->packs, error) < 0 ? -1
                                                : git_directory_make_open(build->packs, "", error);
}

static int give_history(struct build *build, struct error *error)
{
    const struct project_scan *scan = build->request->scan;
    const struct repository *real = build->real;
    if (renamed_secrets_find(scan, real, build->private_directory, &build->renamed, error) < 0) {
        return -1;
    }
    for (size_t index = 0; project_scan_hides_anything(scan) && index < real->tracked.count;
         index++) {
        if (is_hidden(build, real->tracked.items[index])) {
            strings_add(&build->hidden, real->tracked.items[index]);
        }
    }
    if (build->hidden.count == 0 && share_history(build, error) < 0) {
        return -1;
    }
    text_copy(build->start.head, GIT_ID_SIZE, real->head);
    text_copy(build->start.base, GIT_ID_SIZE, real->head);
    return build->start.history || real->head[0] == '\0' ? 0 : make_stand_in(build, error);
}

/* Git trusts an entry's times only if they are older than the index, so its time goes with it. */
static int write_index(const char *directory, const struct buffer *index, struct timespec time,
                       struct error *error)
{
    AUTO_FREE char *path = path_join(directory, "index");
    if (git_directory_write(directory, "index", index->data, index->length, error) < 0) {
        return -1;
    }
    return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) < 0
               ? error_errno(error, "cannot set the time of %s", path)
               : 0;
}

/* A split index keeps most of its entries in another file. Returns how many of those there are. */
static int copy_shared_indexes(const struct build *build, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    int count = 0;
    if (directory_list(build->real->git_directory, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        if (!text_starts_with(name, "sharedindex.")) {
            continue;
        }
        AUTO_FREE char *path = path_join(build->real->git_directory, name);
        AUTO_BUFFER struct buffer text = {0};
        if (file_read(path, INDEX_LIMIT, &text, error) < 0 ||
            git_directory_write(build->private_directory, name, text.data, text.length, error) <
                0) {
            return -1;
        }
        count++;
    }
    return count;
}

/* A tracked file that could not be copied must not look deleted. */
static int skip_unreadable(const struct build *build, struct error *error)
{
    const struct project_scan *scan = build->request->scan;
    const struct repository *real = build->real;
    AUTO_BUFFER struct buffer paths = {0};
    for (size_t index = 0; scan->unreadable.count > 0 && index < real->tracked.count; index++) {
        const char *path = real->tracked.items[index];
        AUTO_FREE char *whole = path_join(real->prefix, path);
        if (walk_list_covers(&scan->unreadable, whole) && !is_hidden(build, path)) {
            buffer_append(&paths, path, strlen(path) + 1);
        }
    }
    return paths.length == 0
               ? 0
               : git_run(&build->git,
                         GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"), &paths,
                         NULL, error);
}

/* Whether the index holds anything that the copy's objects lack, or might. */
static bool needs_index_objects(const struct build *build)
{
    const struct repository *real = build->real;
    struct error ignored = {0};
    /* A partial clone may have fetched files since its history was packed. */
    return real->head[0] == '\0' ||
           repository_setting(&real->settings, "remote.origin.promisor") != NULL ||
           git_run(&real->git, GIT_ARGUMENTS("diff-index", "--cached", "--quiet", real->head), NULL,
                   NULL, &ignored) < 0;
}

/* Packs the files in the real index that the copy's objects lack. */
static int pack_staged(const struct build *build, struct error *error)
{
    AUTO_STRINGS struct strings entries = {0};
    AUTO_STRINGS struct strings answers = {0};
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_BUFFER struct buffer missing = {0};
    if (git_run_for_list(&build->git, GIT_ARGUMENTS("ls-files", "-z", "-t", "--stage"), NULL, '\0',
                         &entries, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < entries.count; index++) {
        const char *entry = entries.items[index];
        const char *id = entry + strlen("H 100644 ");
        const char *tab = strchr(entry, '\t');
        /* A partial clone need not have what its sparse checkout skips. */
        if (tab != NULL && entry[0] != 'S' && !text_starts_with(entry + 2, "160000") &&
            !is_hidden(build, tab + 1)) {
            buffer_printf(&ids, "%.*s\n", (int)strcspn(id, " "), id);
        }
    }
    if (git_run_for_list(&build->git,
                         GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)", "--buffer"), &ids,
                         '\n', &answers, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < answers.count; index++) {
        const char *answer = answers.items[index];
        if (text_ends_with(answer, " missing")) {
            buffer_printf(&missing, "%.*s\n", (int)strcspn(answer, " "), answer);
        }
    }
    return history_pack_objects(build->real, &missing, build->packs, error);
}

static int copy_index(const struct build *build, struct error *error)
{
    const struct repository *real = build->real;
    if (real->index.length == 0) {
        return 0;
    }
    int shared = copy_shared_indexes(build, error);
    if (shared < 0 ||
        write_index(build->private_directory, &real->index, real->index_time, error) < 0 ||
        git_update_index(&build->git, &build->hidden, NULL, error) < 0) {
        return -1;
    }
    /* The index's extensions remember names and hashes too. */
    if ((shared > 0 || !build->start.history) &&
        git_run(&build->git,
                GIT_ARGUMENTS("update-index", "--clear-resolve-undo", "--force-write-index"), NULL,
                NULL, error) < 0) {
        return -1;
    }
    if (needs_index_objects(build) && pack_staged(build, error) < 0) {
        return -1;
    }
    return skip_unreadable(build, error);
}

static int fill_index(const struct build *build, struct error *error)
{
    if (!build->request->clean) {
        return copy_index(build, error);
    }
    return build->start.base[0] == '\0'
               ? 0
               : git_run(&build->git,
                         GIT_ARGUMENTS("read-tree", "-u", "--reset", build->start.base), NULL, NULL,
                         error);
}

static int write_refs(const struct build *build, const char *directory, struct error *error)
{
    const struct repository *real = build->real;
    AUTO_BUFFER struct buffer refs = {0};
    if (build->start.history) {
        git_refs_pack(&real->named, &refs);
    } else if (real->branch != NULL && build->start.base[0] != '\0') {
        buffer_printf(&refs, "%s %s\n", build->start.base, real->branch);
    }
    AUTO_FREE char *head = real->branch != NULL ? xasprintf("ref: %s\n", real->branch)
                                                : xasprintf("%s\n", build->start.base);
    return git_directory_write(directory, "packed-refs", refs.data, refs.length, error) < 0
               ? -1
               : git_directory_write(directory, "HEAD", head, strlen(head), error);
}

static int write_given(const struct build *build, struct error *error)
{
    AUTO_BUFFER struct buffer given = {0};
    if (build->start.history) {
        git_append_list(&given, "^", &build->real->tips, '\n');
    } else if (build->start.base[0] != '\0') {
        buffer_printf(&given, "^%s\n", build->start.base);
    }
    struct baseline baseline = {
        .number = build->number,
        .prefix = build->real->prefix,
        .branch = build->real->branch,
        .start = build->start,
        .refs = build->real->named,
    };
    return git_directory_write(build->private_directory, STORE_GIVEN, given.data, given.length,
                               error) < 0
               ? -1
               : baseline_write(build->request->store, &baseline, error);
}

/* Writes the git directory that the sandbox sees. */
static int publish(const struct build *build, struct error *error)
{
    AUTO_FREE char *directory = path_join(build->git.directory, ".git");
    AUTO_FREE char *alternate = xasprintf(STORE_OBJECTS_INSIDE "/%zu", build->number);
    AUTO_FREE char *path = path_join(build->private_directory, "index");
    AUTO_BUFFER struct buffer index = {0};
    struct stat status;
    if (git_directory_duplicate(directory, build->private_directory, alternate, error) < 0 ||
        git_directory_make_open(directory, "hooks", error) < 0 ||
        write_refs(build, directory, error) < 0) {
        return -1;
    }
    if (stat(path, &status) == 0 && (file_read(path, INDEX_LIMIT, &index, error) < 0 ||
                                     write_index(directory, &index, status.st_mtim, error) < 0)) {
        return -1;
    }
    return copy_hand_over(build->request->clean ? build->git.directory : directory, error);
}

static int build_repository(struct build *build, struct error *error)
{
    if (open_private(build, error) < 0 || give_history(build, error) < 0 ||
        write_given(build, error) < 0 || fill_index(build, error) < 0 ||
        publish(build, error) < 0) {
        return error_wrap(error, "cannot copy the repository in %s", build->real->git.directory);
    }
    return 0;
}

/* Checking HEAD out makes a directory for each submodule, and none for an untracked repository. */
static int build_nested(const struct git_copy_request *request, size_t number, struct error *error)
{
    AUTO_FREE char *tree = store_path(request->store, STORE_TREE);
    AUTO_BUILD struct build build = {
        .request = request,
        .real = request->scan->repositories[number],
        .number = number,
    };
    return walk_reaches_directory(tree, build.real->prefix) ? build_repository(&build, error) : 0;
}

int git_copy_prepare(const struct git_copy_request *request, struct error *error)
{
    const struct project_scan *scan = request->scan;
    const struct repository *real = project_scan_repository(scan);
    if (real == NULL) {
        return 0;
    }
    for (size_t index = 0; project_scan_hides_anything(scan) && index < real->tracked.count;
         index++) {
        if (project_scan_hides(scan, real, real->tracked.items[index])) {
            return 0;
        }
    }
    AUTO_FREE char *cache = path_join(request->store->project, "cache");
    bool shared = false;
    return history_packs_share(scan, real, cache, NULL, &shared, error) < 0
               ? error_wrap(error, "cannot copy the repository in %s", real->git.directory)
               : 0;
}

int git_copy_create(const struct git_copy_request *request, struct record_start *start,
                    struct error *error)
{
    const struct project_scan *scan = request->scan;
    AUTO_FREE char *tree = store_path(request->store, STORE_TREE);
    AUTO_BUILD struct build own = {.request = request, .real = project_scan_repository(scan)};
    if (git_directory_make_open(request->store->directory, STORE_GIT, error) < 0 ||
        git_directory_make_open(request->store->directory, STORE_OBJECTS, error) < 0 ||
        (own.real != NULL && build_repository(&own, error) < 0)) {
        return -1;
    }
    for (size_t number = own.real != NULL ? 1 : 0; number < scan->repository_count; number++) {
        if (build_nested(request, number, error) < 0) {
            return -1;
        }
    }
    if (copy_policy(scan, request->policy_text, request->policy_length, tree, error) < 0) {
        return -1;
    }
    *start = own.start;
    return 0;
}

static int snapshot_nested(const struct git_copy_request *request, size_t number,
                           struct error *error)
{
    AUTO_BUILD struct build build = {
        .request = request,
        .real = request->scan->repositories[number],
        .number = number,
    };
    locate_private(&build);
    if (!file_exists(build.private_directory)) {
        return 0;
    }
    return snapshot_take(&build.git, build.real, &build.start, error) < 0
               ? error_wrap(error, "cannot record the uncommitted work in %s", build.real->prefix)
               : baseline_write_trees(request->store, number, &build.start, error);
}

int git_copy_snapshot(const struct git_copy_request *request, struct record_start *start,
                      struct error *error)
{
    AUTO_BUILD struct build own = {.request = request,
                                   .real = project_scan_repository(request->scan)};
    for (size_t number = own.real != NULL ? 1 : 0; number < request->scan->repository_count;
         number++) {
        if (snapshot_nested(request, number, error) < 0) {
            return -1;
        }
    }
    if (own.real == NULL) {
        return 0;
    }
    locate_private(&own);
    if (snapshot_take(&own.git, own.real, start, error) < 0) {
        return error_wrap(error, "cannot record the uncommitted work");
    }
    start->policy = snapshot_match_policy(own.real, request->policy_text, request->policy_length);
    return 0;
}
