#include "agentd/session/apply/export.h"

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
    char head[GIT_ID_SIZE];
};

static void exporter_finish(struct exporter *exporter)
{
    sandbox_release(&exporter->sandbox);
    git_finish(&exporter->ours);
    git_finish(&exporter->theirs);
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

static int start_sandbox(struct exporter *exporter, struct error *error)
{
    const struct record *record = exporter->record;
    AUTO_FREE char *home = NULL;
    AUTO_FREE char *git = path_join(exporter->request->directory, EXPORT_GIT);
    AUTO_FREE char *tree = store_path(exporter->store, STORE_TREE);
    AUTO_FREE char *objects = store_path(exporter->store, STORE_OBJECTS);
    AUTO_FREE char *theirs = path_join(record->root, ".git");
    if (path_home(&home, error) < 0 || make_git_directory(exporter, git, error) < 0) {
        return -1;
    }
    AUTO_PLAN struct sandbox_plan plan = {0};
    plan_add_system(&plan, home);
    plan_add(&plan, PLAN_WRITE, GIT_INSIDE, git);
    plan_add(&plan, PLAN_READ_OWN, STORE_OBJECTS_INSIDE, objects);
    plan_add(&plan, PLAN_READ_OWN, record->root, tree);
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
    if (record->git) {
        /* With no HEAD, or no git directory at all, the working files are still worth having. */
        git_run_for_id(&exporter->theirs, GIT_ARGUMENTS("rev-parse", "--verify", "HEAD^{commit}"),
                       NULL, exporter->head, &(struct error){0});
        result->other_commits = has_other_commits(exporter);
    }
    const struct staging_request request = {
        .workspace = exporter->request->workspace,
        .changed = exporter->request->changed,
        .checkouts = &record->nested,
        .prefix = "",
        .ours = &exporter->ours,
        .theirs = &exporter->theirs,
        .snapshot = record->start.snapshot,
        .base = record->start.base,
        .head = exporter->head,
    };
    return staging_run(&request, &result->staged, error);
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
    };
    if (start_sandbox(&exporter, error) < 0 || stage(&exporter, result, error) < 0 ||
        pack(&exporter, result, error) < 0) {
        return error_wrap(error, "cannot export the work");
    }
    return 0;
}

void export_result_finish(struct export_result *result)
{
    staging_result_finish(&result->staged);
}
