/* Moving a copy's baseline. */
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/work_paths.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/text.h"

/* Without git, an apply asks whether the project's file is still this one. No repair trusts it. */
static void note_original(struct walk_cursor *project, struct manifest_entry *entry)
{
    struct stat status;
    if (walk_cursor_stat(project, entry->path, &status)) {
        entry->original = stamp_of(&status);
        entry->is_unsettled = true;
    }
}

static int accept(struct workspace *workspace, const struct strings *paths, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor project = WALK_CURSOR_INIT;
    AUTO_MANIFEST struct manifest difference = {0};
    AUTO_MANIFEST struct manifest accepted = {0};
    if (workspace_scan(workspace, &difference, error) < 0 ||
        manifest_settle(&difference, workspace->store.lock, error) < 0 ||
        walk_cursor_open(&project, workspace->record.root, error) < 0) {
        return -1;
    }
    bool everything = strings_search(paths, "");
    for (size_t index = 0; index < difference.count; index++) {
        const struct manifest_entry *now = &difference.entries[index];
        if (everything || walk_list_covers(paths, now->path) ||
            (now->is_directory && work_paths_reach_below(paths, now->path))) {
            note_original(&project, manifest_add(&accepted, now));
        }
    }
    work_paths_inherit_marks(&workspace->manifest, &accepted);
    manifest_merge(&workspace->manifest, &accepted);
    return 0;
}

int workspace_save_baseline(struct workspace *workspace, const struct record_start *start,
                            const struct strings *paths, struct error *error)
{
    const char *directory = workspace->store.directory;
    AUTO_STRINGS struct strings sorted = {0};
    strings_add_vector(&sorted, strings_vector(paths));
    strings_sort(&sorted);
    if (accept(workspace, &sorted, error) < 0) {
        return -1;
    }
    text_replace(&workspace->record.fingerprint, "");
    if (start != NULL) {
        workspace->record.start = *start;
    }
    /* After a crash between the two, the paths still look changed, but equal the new snapshot. */
    return workspace_write_record(directory, &workspace->record, error) < 0
               ? -1
               : workspace_write_manifest(directory, &workspace->manifest, error);
}
