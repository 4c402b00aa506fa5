#include "agentd/session/workspace/workspace.h"

#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/copy_refresh.h"
#include "agentd/session/workspace/hidden_report.h"
#include "agentd/session/workspace/protected_paths.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <errno.h>
#include <stdlib.h>

struct workspace {
    struct store store;
    struct record record;
    struct manifest manifest;
    struct strings protected_paths;
    cJSON *hidden_report; /* NULL if no session runs on it. */
    bool is_new;          /* Made by this process, rather than taken up again. */
    bool discarded;
    bool untouched; /* At the last look, outside its git directories. */
};

static int check_request(const struct workspace_request *request, struct error *error)
{
    const char *root = request->root;
    if (project_check_root(root, request->own_directories, error) < 0) {
        return -1;
    }
    if (request->clean && !project_has_git(root)) {
        return error_set(error, "--clean starts from HEAD, but %s is not a git repository", root);
    }
    return 0;
}

static char *scratch_path(const struct workspace *workspace, size_t overlay)
{
    return xasprintf("%s/" STORE_SCRATCH "/%zu", workspace->store.directory, overlay);
}

static int prepare_overlays(struct workspace *workspace, const struct project_scan *scan,
                            struct error *error)
{
    AUTO_FREE char *tree = store_path(&workspace->store, STORE_TREE);
    struct strings *overlays = &workspace->record.overlays;
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->overlaid || !walk_reaches_directory(tree, entry->path)) {
            continue;
        }
        AUTO_FREE char *scratch = scratch_path(workspace, overlays->count);
        if (copy_prepare_overlay(scan, index, scratch, error) < 0) {
            return error_wrap(error, "cannot overlay %s", entry->path);
        }
        strings_add(overlays, entry->path);
    }
    return 0;
}

/* Protecting a directory covers what it holds. */
static void protect_if_denied(struct workspace *workspace, const struct path_patterns *patterns,
                              const char *path, bool is_directory)
{
    if (path[0] == '\0' || manifest_git_part(path) != NULL ||
        path_patterns_match_entry(patterns, path, is_directory) == NULL) {
        return;
    }
    AUTO_FREE char *parent = path_parent(path);
    if (text_equal(parent, ".") || path_patterns_match_entry(patterns, parent, true) == NULL) {
        strings_add(&workspace->protected_paths, path);
    }
}

static void find_protected(struct workspace *workspace, const struct project_scan *scan,
                           const struct strings *deny_write)
{
    AUTO_STRINGS struct strings all = {0};
    protected_paths_list(&workspace->record, &workspace->manifest, deny_write, &all);
    AUTO_PATH_PATTERNS struct path_patterns *patterns = path_patterns_create(&all);
    for (size_t index = 0; index < workspace->manifest.count; index++) {
        const struct manifest_entry *entry = &workspace->manifest.entries[index];
        protect_if_denied(workspace, patterns, entry->path, entry->is_directory);
    }
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->hidden && project_scan_is_lower(scan, entry)) {
            protect_if_denied(workspace, patterns, entry->path, S_ISDIR(entry->status.st_mode));
        }
        /* A change to a stand-in could not land, and would get the rest of the work refused. */
        if (project_scan_has_stand_in(scan, entry) && entry->ignored == PROJECT_SCAN_NONE) {
            strings_add(&workspace->protected_paths, entry->path);
        }
    }
}

static void describe(struct record *record, const struct workspace_request *request,
                     const struct project_scan *scan)
{
    const struct repository *own = project_scan_repository(scan);
    record->session = xstrdup(request->session);
    record->origin = xstrdup(request->session);
    record->root = xstrdup(request->root);
    hidden_paths_add_all(&record->denied, &request->settings->hidden);
    record->created_ms = clock_now_ms();
    record->clean = request->clean;
    record->read_only = request->read_only;
    record->git = own != NULL;
    record->branch = own != NULL && own->branch != NULL ? xstrdup(own->branch) : NULL;
    strings_add_vector(&record->withheld, strings_vector(&scan->hidden));
    strings_add_vector(&record->withheld, strings_vector(&scan->unreadable));
    strings_sort(&record->withheld);
    for (size_t index = own != NULL ? 1 : 0; index < scan->repository_count; index++) {
        strings_add(&record->nested, scan->repositories[index]->prefix);
    }
    strings_sort(&record->nested);
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (S_ISLNK(entry->status.st_mode) && project_scan_is_lower(scan, entry)) {
            strings_add(&record->overlay_links, entry->path);
        }
    }
}

static int save_record(const struct workspace *workspace, struct error *error)
{
    AUTO_FREE char *path = store_path(&workspace->store, STORE_RECORD);
    AUTO_JSON cJSON *json = record_to_json(&workspace->record);
    return json_write_file(path, json, 0600, error);
}

static int build(struct workspace *workspace, const struct workspace_request *request,
                 struct error *error)
{
    const struct store *store = &workspace->store;
    AUTO_PROJECT_SCAN struct project_scan scan = {0};
    if (copy_refresh(request, store, &scan, &workspace->record, &workspace->manifest, error) < 0 ||
        prepare_overlays(workspace, &scan, error) < 0) {
        return -1;
    }
    describe(&workspace->record, request, &scan);
    find_protected(workspace, &scan, &request->settings->deny_write);
    workspace->hidden_report = hidden_report_create(&scan);
    /* The record comes last: a directory without one holds no work. */
    return save_record(workspace, error);
}

static void free_workspace(struct workspace *workspace)
{
    store_finish(&workspace->store);
    record_finish(&workspace->record);
    manifest_finish(&workspace->manifest);
    strings_finish(&workspace->protected_paths);
    json_release(&workspace->hidden_report);
    free(workspace);
}

int workspace_create(const struct workspace_request *request, struct workspace **workspace,
                     struct error *error)
{
    AUTO_FREE char *project = NULL;
    if (check_request(request, error) < 0 ||
        store_project_directory(request->root, &project, error) < 0) {
        return -1;
    }
    struct workspace *made = xmalloc(sizeof(*made));
    *made = (struct workspace){.store = STORE_INIT, .is_new = true};
    if (store_create(project, request->session, !request->clean, &made->store, error) < 0) {
        free_workspace(made);
        return -1;
    }
    if (build(made, request, error) < 0) {
        store_remove(&made->store, &(struct error){0});
        free_workspace(made);
        return -1;
    }
    *workspace = made;
    return 0;
}

static int take_up(struct workspace *workspace, const char *root, const char *session,
                   struct error *error)
{
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, error) < 0 ||
        store_open(project, session, &workspace->store, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = store_path(&workspace->store, STORE_RECORD);
    if (record_read(path, &workspace->record, error) < 0) {
        return -1;
    }
    if (copy_read_manifest(&workspace->store, &workspace->manifest, error) < 0) {
        return error_set(error, "the kept work in %s has no readable manifest",
                         workspace->store.directory);
    }
    return store_clear(&workspace->store, (const char *const[]){STORE_TEMPORARY, NULL}, error);
}

int workspace_open(const char *root, const char *session, struct workspace **workspace,
                   struct error *error)
{
    struct workspace *kept = xmalloc(sizeof(*kept));
    *kept = (struct workspace){.store = STORE_INIT};
    if (take_up(kept, root, session, error) == 0) {
        *workspace = kept;
        return 0;
    }
    free_workspace(kept);
    if (error->number == ENOENT) {
        return error_set(error,
                         "session %s has no kept work: it changed nothing, or its work was "
                         "applied or pruned",
                         session);
    }
    return error->number == EWOULDBLOCK
               ? error_set(error, "the work of session %s is in use. Try again when that has ended",
                           session)
               : -1;
}

int workspace_find_holder(const char *root, const char *origin, char **holder, struct error *error)
{
    AUTO_FREE char *project = NULL;
    AUTO_STRINGS struct strings sessions = {0};
    if (store_project_directory(root, &project, error) < 0 ||
        store_list(project, &sessions, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < sessions.count; index++) {
        AUTO_FREE char *path =
            xasprintf("%s/work/%s/" STORE_RECORD, project, sessions.items[index]);
        AUTO_RECORD struct record record = {0};
        bool readable = record_read(path, &record, &(struct error){0}) == 0;
        if (readable ? text_equal(record.origin, origin)
                     : text_equal(sessions.items[index], origin)) {
            *holder = xstrdup(sessions.items[index]);
            break;
        }
    }
    return 0;
}

/* The copy and its history hold what they were made with, and an overlay shows today's files. */
static const char *find_exposed(const struct workspace *kept, const struct project_scan *scan,
                                const struct hidden_paths *denied)
{
    const struct record *record = &kept->record;
    const char *exposed = hidden_paths_find_new(&record->denied, denied);
    for (size_t index = 0; exposed == NULL && index < scan->hidden.count; index++) {
        const char *path = scan->hidden.items[index];
        bool is_shown = manifest_find(&kept->manifest, path) != NULL;
        for (size_t overlay = 0; overlay < record->overlays.count; overlay++) {
            is_shown = is_shown || path_is_within(path, record->overlays.items[overlay]);
        }
        exposed = is_shown && !walk_list_covers(&record->withheld, path) ? path : NULL;
    }
    return exposed;
}

/* What was left out of an overlay is known only while it is a directory that git ignores. */
static const char *find_lost_overlay(const struct record *record, const struct project_scan *scan)
{
    AUTO_STRINGS struct strings ignored = {0};
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored != PROJECT_SCAN_NONE && S_ISDIR(entry->status.st_mode)) {
            strings_add(&ignored, entry->path);
        }
    }
    for (size_t index = 0; index < record->overlays.count; index++) {
        if (!strings_contain(&ignored, record->overlays.items[index])) {
            return record->overlays.items[index];
        }
    }
    return NULL;
}

/*
 * A volatile overlay leaves a mark in its work directory, and the kernel will not mount it again
 * while that is there. The mark only says that a power cut may have lost the last writes.
 */
static int clear_overlay_marks(const struct workspace *workspace, struct error *error)
{
    for (size_t index = 0; index < workspace->record.overlays.count; index++) {
        AUTO_FREE char *scratch = scratch_path(workspace, index);
        AUTO_FREE char *marked = path_join(scratch, "work/work");
        if (tree_remove(marked, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int workspace_resume(const struct workspace_request *request, const char *holder,
                     struct workspace **workspace, struct error *error)
{
    AUTO_WORKSPACE struct workspace *kept = NULL;
    AUTO_PROJECT_SCAN struct project_scan scan = {0};
    if (check_request(request, error) < 0 ||
        workspace_open(request->root, holder, &kept, error) < 0 ||
        project_scan_take(request->root, request->settings, &kept->store, &scan, error) < 0) {
        return -1;
    }
    const char *exposed = find_exposed(kept, &scan, &request->settings->hidden);
    if (exposed != NULL) {
        return error_set(error,
                         "today's policy hides %s, and the kept copy does not. Land the work with "
                         "'chock apply %s', and then resume",
                         exposed, holder);
    }
    const char *lost = find_lost_overlay(&kept->record, &scan);
    if (lost != NULL) {
        return error_set(error,
                         "the kept copy overlays %s, which is no longer an ignored directory. Land "
                         "the work with 'chock apply %s', and then resume",
                         lost, holder);
    }
    if (request->read_only) {
        return error_set(error,
                         "--read-only would leave the kept work of session %s unoffered; "
                         "leave it out",
                         holder);
    }
    find_protected(kept, &scan, &request->settings->deny_write);
    kept->hidden_report = hidden_report_create(&scan);
    kept->record.created_ms = clock_now_ms();
    text_replace(&kept->record.session, request->session);
    if (clear_overlay_marks(kept, error) < 0 ||
        store_rename(&kept->store, request->session, error) < 0 || save_record(kept, error) < 0) {
        return -1;
    }
    *workspace = STEAL(kept);
    return 0;
}

void workspace_add_to_plan(const struct workspace *workspace, struct sandbox_plan *plan)
{
    const struct record *record = &workspace->record;
    AUTO_FREE char *tree = store_path(&workspace->store, STORE_TREE);
    AUTO_FREE char *objects = store_path(&workspace->store, STORE_OBJECTS);
    plan_add(plan, PLAN_READ_OWN, STORE_OBJECTS_INSIDE, objects);
    plan_add(plan, record->read_only ? PLAN_READ_OWN : PLAN_WRITE, record->root, tree);
    for (size_t index = 0; index < record->overlays.count; index++) {
        AUTO_FREE char *path = path_join(record->root, record->overlays.items[index]);
        AUTO_FREE char *scratch = scratch_path(workspace, index);
        plan_add_overlay(plan, path, path, scratch);
        if (record->read_only) {
            plan_add(plan, PLAN_PROTECT, path, NULL);
        }
    }
    for (size_t index = 0; index < workspace->protected_paths.count; index++) {
        AUTO_FREE char *path = path_join(record->root, workspace->protected_paths.items[index]);
        plan_add(plan, PLAN_PROTECT, path, NULL);
    }
}

cJSON *workspace_event(const struct workspace *workspace)
{
    const struct record *record = &workspace->record;
    const struct record_start *start = &record->start;
    cJSON *event = message_body(EVENT_WORKSPACE);
    json_set_string(event, "origin", record->origin);
    json_set_bool(event, "git", record->git);
    json_set_string(event, "head", start->head[0] != '\0' ? start->head : NULL);
    json_set_string(event, "snapshot", start->snapshot[0] != '\0' ? start->snapshot : NULL);
    json_set_bool(event, "clean", record->clean);
    json_set_bool(event, "read_only", record->read_only);
    json_set_bool(event, "history", start->history);
    json_set(event, "policy_matches_head", NULL);
    if (start->policy != POLICY_MATCH_UNKNOWN) {
        json_set_bool(event, "policy_matches_head", start->policy == POLICY_MATCH_YES);
    }
    json_set_integer(event, "withheld", (int64_t)record->withheld.count);
    json_set_integer(event, "overlays", (int64_t)record->overlays.count);
    JSON_FOR (field, workspace->hidden_report) {
        json_set(event, field->string, json_copy(field));
    }
    return event;
}

char *workspace_describe_hidden(const struct workspace *workspace)
{
    return hidden_report_summary(workspace->hidden_report);
}

const struct record *workspace_record(const struct workspace *workspace)
{
    return &workspace->record;
}

const struct store *workspace_store(const struct workspace *workspace)
{
    return &workspace->store;
}

const struct manifest *workspace_manifest(const struct workspace *workspace)
{
    return &workspace->manifest;
}

int workspace_find_changes(struct workspace *workspace, struct manifest_changes *changes,
                           struct error *error)
{
    AUTO_FREE char *tree = store_path(&workspace->store, STORE_TREE);
    AUTO_MANIFEST struct manifest now = {0};
    if (manifest_scan(tree, &now, error) < 0) {
        return error_wrap(error, "cannot read the copy in %s", tree);
    }
    manifest_compare(&workspace->manifest, &now, changes);
    workspace->untouched = changes->files.count == 0 && !changes->directories;
    return 0;
}

void workspace_discard(struct workspace *workspace)
{
    workspace->discarded = true;
}

bool workspace_is_discarded(const struct workspace *workspace)
{
    return workspace->discarded;
}

/* Whatever goes wrong here leaves the copy in place, for `chock sessions prune`. */
static void dispose(struct workspace *workspace)
{
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    struct error ignored = {0};
    if (!workspace->discarded && (workspace_find_changes(workspace, &changes, &ignored) < 0 ||
                                  changes.files.count > 0 || changes.refs)) {
        return;
    }
    if (workspace->untouched && !workspace->record.clean) {
        store_recycle(&workspace->store, &ignored);
    } else {
        store_remove(&workspace->store, &ignored);
    }
}

void workspace_release(struct workspace **held)
{
    struct workspace *workspace = STEAL(*held);
    if (workspace == NULL) {
        return;
    }
    if (workspace->is_new || workspace->discarded) {
        dispose(workspace);
    }
    free_workspace(workspace);
}
