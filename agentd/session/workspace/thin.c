#include "agentd/session/workspace/thin.h"

#include "agentd/session/workspace/cache_inventory.h"
#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/copy_entry.h"
#include "agentd/session/workspace/exchange.h"
#include "agentd/session/workspace/kept_output.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/work_paths.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/path.h"
#include "common/base/text.h"

enum { PREPARED_READ_LIMIT = 1 << 20 };

static bool is_rule_file(const struct manifest_entry *entry)
{
    const char *name = path_base(entry->path);
    return !entry->is_directory && !manifest_is_link(entry) &&
           (text_equal(name, ".gitignore") || text_equal(name, ".gitattributes") ||
            text_equal(name, ".gitmodules"));
}

static void add_rule_files(const struct manifest *manifest, const struct strings *work,
                           struct strings *paths)
{
    for (size_t index = 0; index < manifest->count; index++) {
        const struct manifest_entry *entry = &manifest->entries[index];
        if (!entry->is_built && is_rule_file(entry) && !walk_list_covers(work, entry->path)) {
            strings_add(paths, entry->path);
        }
    }
}

/* Makes all of the thin tree that is not moved there, and lists it. */
static int make_skeleton(const struct workspace *workspace, const struct manifest *difference,
                         const struct strings *work, struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *whole = store_path(&workspace->store, STORE_TREE);
    AUTO_FREE char *tree = store_path(&workspace->store, STORE_NEXT "/" STORE_TREE);
    AUTO_STRINGS struct strings paths = {0};
    AUTO_MANIFEST struct manifest made = {0};
    if (workspace->record.git) {
        add_rule_files(&workspace->manifest, work, &paths);
        add_rule_files(difference, work, &paths);
    }
    work_paths_parents(work, &paths);
    if (directory_make(tree, 0700, error) < 0 || copy_hand_over(tree, error) < 0 ||
        copy_paths(whole, tree, &paths, COPY_SAME_TIMES, error) < 0 ||
        manifest_scan(tree, &made, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < made.count; index++) {
        manifest_add(manifest, &made.entries[index]);
    }
    work_paths_inherit_marks(&workspace->manifest, manifest);
    return 0;
}

/* A protected path has another name through each link, so the record takes over their list. */
static int write_records(const struct workspace *workspace, const char *next, struct error *error)
{
    const struct manifest *baseline = &workspace->manifest;
    AUTO_STRINGS struct strings links = {0};
    strings_add_vector(&links, strings_vector(&workspace->record.overlay_links));
    for (size_t index = 0; index < baseline->count; index++) {
        if (manifest_is_link(&baseline->entries[index])) {
            strings_add(&links, baseline->entries[index].path);
        }
    }
    strings_sort_unique(&links);
    struct record record = workspace->record; /* Borrowed. */
    record.overlay_links = links;
    record.fingerprint = (char[]){""};
    AUTO_FREE char *previous = store_path(&workspace->store, STORE_PREVIOUS);
    AUTO_FREE char *spare_record = path_join(previous, STORE_SPARE_RECORD);
    AUTO_JSON cJSON *json = record_to_json(&record);
    if (workspace_write_record(next, &record, error) < 0 ||
        directory_make(previous, 0700, error) < 0) {
        return -1;
    }
    return workspace_is_thin(workspace) ? 0 : json_write_file(spare_record, json, 0600, error);
}

static int build_thin(const struct workspace *workspace, const struct manifest *difference,
                      const struct strings *only, struct error *error)
{
    const struct store *store = &workspace->store;
    AUTO_FREE char *next = store_path(store, STORE_NEXT);
    AUTO_STRINGS struct strings work = {0};
    AUTO_MANIFEST struct manifest manifest = {0};
    work_paths_find(&workspace->record, &workspace->manifest, difference, only, &work);
    if (make_skeleton(workspace, difference, &work, &manifest, error) < 0) {
        return -1;
    }
    work_paths_copy_baseline(&workspace->manifest, &work, &manifest);
    if (workspace_write_manifest(next, &manifest, error) < 0 ||
        write_records(workspace, next, error) < 0 ||
        store_set_mark(store, STORE_NEXT "/" STORE_THIN, error) < 0 ||
        (only != NULL && store_set_mark(store, STORE_NEXT "/" STORE_LEFTOVERS, error) < 0)) {
        return -1;
    }
    AUTO_STRINGS struct strings dropped = {0};
    if (only != NULL) {
        strings_add_vector(
            &dropped, (const char *const[]){STORE_CHECKPOINTS, STORE_LANDED, STORE_APPLIED, NULL});
    }
    return exchange_prepare(store, &work, &dropped, error) < 0
               ? -1
               : cache_inventory_write(next, PREPARED_READ_LIMIT, error);
}

int thin_prepare(const struct workspace *workspace, const struct manifest *difference,
                 const struct strings *only, struct error *error)
{
    if (exchange_abandon(&workspace->store, error) < 0) {
        return -1;
    }
    if (build_thin(workspace, difference, only, error) < 0) {
        exchange_abandon(&workspace->store, &(struct error){0});
        return -1;
    }
    return 0;
}

int thin_commit(const struct store *store, struct error *error)
{
    AUTO_FREE char *previous = store_path(store, STORE_PREVIOUS);
    return exchange_commit(store, error) < 0 ? -1
                                             : store_offer_spare(store->project, previous, error);
}

/* A session that ended well has prepared it already, and only damage undoes that. */
static int prepare_late(const struct store *store, struct error *error)
{
    AUTO_FREE char *next = store_path(store, STORE_NEXT);
    if (cache_inventory_matches(next, PREPARED_READ_LIMIT)) {
        return 0;
    }
    AUTO_MANIFEST struct manifest difference = {0};
    AUTO_CLOSE_WORKSPACE struct workspace *workspace = workspace_borrow(store);
    if (workspace_load(workspace, error) < 0 || workspace_scan(workspace, &difference, error) < 0) {
        return -1;
    }
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    AUTO_STRINGS struct strings output = {0};
    AUTO_STRINGS struct strings spared = {0};
    manifest_sort_out(&workspace->manifest, &difference, &changes);
    kept_output_find(&workspace->manifest, &difference, &changes, &output, &spared);
    /* Only git could say whether the session made some of it source, with `git add -f`. */
    return !changes.git && !store_has(store, STORE_OUTPUT) &&
                   kept_output_save(store, &output, &difference, error) < 0
               ? -1
               : thin_prepare(workspace, &difference, NULL, error);
}

int thin_for_good(const struct store *store, struct error *error)
{
    if (!store_has(store, STORE_THIN) &&
        (prepare_late(store, error) < 0 || exchange_commit(store, error) < 0)) {
        return -1;
    }
    return exchange_abandon(store, error);
}

/* The project's lock makes `chock diff` wait for this, rather than find the work in use. */
static bool thin_kept_copy(const char *project, const char *session)
{
    struct error ignored = {0};
    AUTO_FREE char *mark = xasprintf("%s/" STORE_WORK "/%s/" STORE_THIN, project, session);
    AUTO_CLOSE int project_lock = file_exists(mark) ? -1 : store_lock_project(project, &ignored);
    AUTO_STORE struct store store = STORE_INIT;
    return project_lock >= 0 && store_take(project, session, &store, &ignored) == 0 &&
           exchange_complete(&store, &ignored) == 0 && !file_exists(mark) &&
           prepare_late(&store, &ignored) == 0 && thin_commit(&store, &ignored) == 0;
}

void thin_make_spare(const char *project)
{
    AUTO_FREE char *spare = path_join(project, STORE_SPARE);
    AUTO_STRINGS struct strings sessions = {0};
    if (file_exists(spare) || store_list(project, &sessions, &(struct error){0}) < 0) {
        return;
    }
    for (size_t index = 0; index < sessions.count; index++) {
        if (thin_kept_copy(project, sessions.items[index])) {
            return;
        }
    }
}
