/* Making a copy of the project, and the record that describes it. */
#include "agentd/session/workspace/copy_refresh.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/clock.h"

int workspace_check_request(const struct workspace_request *request, struct error *error)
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
        if (entry->overlaid && !entry->hidden) {
            strings_add(&record->overlays, entry->path);
        } else if (S_ISLNK(entry->status.st_mode) && project_scan_is_lower(scan, entry)) {
            strings_add(&record->overlay_links, entry->path);
        }
    }
}

int workspace_build(struct workspace *workspace, const struct workspace_request *request,
                    struct project_scan *scan, struct error *error)
{
    const struct store *store = &workspace->store;
    int result = copy_refresh(request, store, scan, &workspace->record, &workspace->manifest,
                              &workspace->late_snapshot, error);
    if (result == 0) {
        describe(&workspace->record, request, scan);
    }
    return result;
}

bool workspace_is_ready(const struct workspace *workspace)
{
    return workspace->late_snapshot == NULL;
}

int workspace_wait(struct workspace *workspace, struct error *error)
{
    int result = late_snapshot_wait(&workspace->late_snapshot, error);
    project_scan_finish(&workspace->scan);
    workspace->scan = (struct project_scan){0};
    return result;
}
