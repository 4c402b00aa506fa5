/* Going on in a copy that an earlier session kept. */
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/path.h"
#include "common/base/text.h"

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
            xasprintf("%s/" STORE_WORK "/%s/" STORE_RECORD, project, sessions.items[index]);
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

/* The copy and its history hold what they were made with. */
static const char *find_exposed(const struct workspace *kept, const struct project_scan *scan,
                                const struct policy_settings *settings)
{
    const struct record *record = &kept->record;
    const char *exposed = record_find_newly_hidden(record, settings);
    for (size_t index = 0; exposed == NULL && index < scan->hidden.count; index++) {
        const char *path = scan->hidden.items[index];
        /* The manifest does not list what lies in a build directory that was moved whole. */
        AUTO_FREE char *output = manifest_build_directory(&kept->manifest, &scan->hidden, path);
        AUTO_FREE char *copied = xasprintf("%s/" STORE_TREE "/%s", kept->store.directory, path);
        bool is_shown =
            manifest_find(&kept->manifest, path) != NULL || (output != NULL && file_exists(copied));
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

const char *workspace_find_exposed(const struct workspace *workspace,
                                   const struct workspace_request *request,
                                   const struct project_scan *scan)
{
    const char *exposed = find_exposed(workspace, scan, request->settings);
    return exposed != NULL ? exposed : find_lost_overlay(&workspace->record, scan);
}

int workspace_reload(struct workspace *workspace, const struct workspace_request *request,
                     const struct project_scan *scan, struct error *error)
{
    if (workspace_load(workspace, error) < 0) {
        return -1;
    }
    workspace->record.read_only = request->read_only;
    record_note_readable(&workspace->record, request->settings);
    workspace_apply_policy(workspace, request, scan);
    return workspace_hand_to(workspace, request->session, error);
}

bool workspace_has_only_leftovers(const char *root, const char *session)
{
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, &(struct error){0}) < 0) {
        return false;
    }
    AUTO_FREE char *mark = xasprintf("%s/" STORE_WORK "/%s/" STORE_LEFTOVERS, project, session);
    return file_exists(mark);
}

static int refuse_exposed(const struct workspace *kept, const char *exposed, struct error *error)
{
    return error_set(error,
                     "today's policy hides %s, and the kept copy does not. Land the work with "
                     "'chock apply %s', and then resume",
                     exposed, kept->record.session);
}

/* Under a looser policy the copy gains files, so the record must say so before they come. */
static int bind_to_policy(struct workspace *kept, const struct workspace_request *request,
                          struct error *error)
{
    const char *exposed = record_find_newly_hidden(&kept->record, request->settings);
    if (exposed != NULL) {
        return refuse_exposed(kept, exposed, error);
    }
    record_note_readable(&kept->record, request->settings);
    text_replace(&kept->record.fingerprint, "");
    return workspace_write_record(kept->store.directory, &kept->record, error);
}

static int go_on_as_left(struct workspace *kept, const struct workspace_request *request,
                         struct error *error)
{
    AUTO_PROJECT_SCAN struct project_scan scan = {0};
    if (bind_to_policy(kept, request, error) < 0 ||
        workspace_make_whole(kept, request, error) < 0 ||
        project_scan_take(request->root, request->settings, &kept->store, &scan, error) < 0) {
        return -1;
    }
    const char *exposed = find_exposed(kept, &scan, request->settings);
    if (exposed != NULL) {
        return refuse_exposed(kept, exposed, error);
    }
    const char *lost = find_lost_overlay(&kept->record, &scan);
    if (lost != NULL) {
        return error_set(error,
                         "the kept copy overlays %s, which is no longer an ignored directory. Land "
                         "the work with 'chock apply %s', and then resume",
                         lost, kept->record.session);
    }
    workspace_apply_policy(kept, request, &scan);
    return 0;
}

int workspace_resume(const struct workspace_request *request, const char *holder,
                     struct workspace **workspace, struct error *error)
{
    AUTO_CLOSE_WORKSPACE struct workspace *kept = NULL;
    if (workspace_check_request(request, error) < 0 ||
        workspace_open(request->root, holder, &kept, error) < 0) {
        return -1;
    }
    if (request->read_only) {
        return error_set(error,
                         "--read-only would leave the kept work of session %s unoffered; "
                         "leave it out",
                         holder);
    }
    int ready = store_has(&kept->store, STORE_LEFTOVERS) ? workspace_renew(kept, request, error)
                                                         : go_on_as_left(kept, request, error);
    if (ready < 0 || workspace_hand_to(kept, request->session, error) < 0) {
        return -1;
    }
    *workspace = STEAL(kept);
    return 0;
}
