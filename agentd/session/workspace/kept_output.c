#include "agentd/session/workspace/kept_output.h"

#include "agentd/session/workspace/copy_entry.h"
#include "agentd/session/workspace/disk_use.h"
#include "agentd/session/workspace/thin.h"
#include "agentd/session/workspace/work_paths.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/json.h"
#include "common/base/path.h"

enum { OUTPUT_VERSION = 1, OUTPUT_LIMIT = 1 << 30 };

void kept_output_find(const struct manifest *baseline, const struct manifest_changes *changes,
                      struct strings *output)
{
    for (size_t index = 0; index < changes->built.count; index++) {
        const char *path = changes->built.items[index];
        if (output->count > 0 && path_is_within(path, output->items[output->count - 1])) {
            continue;
        }
        AUTO_FREE char *top = manifest_build_directory(baseline, &changes->built, path);
        bool is_all_output = top != NULL && !work_paths_reach_below(&changes->files, top) &&
                             !work_paths_reach_below(&changes->ignored, top) &&
                             !work_paths_reach_below(&changes->committed, top);
        strings_add(output, is_all_output ? top : path);
    }
    strings_sort_unique(output);
}

int kept_output_save(const struct store *store, const struct strings *output,
                     const struct manifest *difference, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_OUTPUT);
    if (output->count == 0) {
        return tree_remove(path, error);
    }
    AUTO_JSON cJSON *json = json_object();
    json_set_integer(json, "version", OUTPUT_VERSION);
    json_set_integer(json, "bytes", (int64_t)disk_use_estimate(difference, output));
    json_set_bytes_list(json, "paths", output);
    return json_write_file(path, json, 0600, error);
}

static int read_saved(const struct store *store, cJSON **json, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_OUTPUT);
    return json_read_file(path, OUTPUT_LIMIT, json, error) < 0
               ? -1
               : json_need_version(*json, OUTPUT_VERSION, error);
}

uint64_t kept_output_bytes(const struct store *store)
{
    AUTO_JSON cJSON *json = NULL;
    read_saved(store, &json, &(struct error){0});
    return (uint64_t)json_integer(json, "bytes", 0);
}

/* The files go first, since the disk may be full. Until the list goes, all this can be done again.
 */
int kept_output_remove(const struct store *store, struct error *error)
{
    AUTO_CLOSE_WORKSPACE struct workspace *workspace = workspace_borrow(store);
    AUTO_FREE char *path = store_path(store, STORE_TREE);
    AUTO_WALK_CURSOR struct walk_cursor tree = WALK_CURSOR_INIT;
    AUTO_JSON cJSON *json = NULL;
    AUTO_STRINGS struct strings output = {0};
    if (read_saved(store, &json, error) < 0 ||
        json_need_bytes_list(json, "paths", &output, error) < 0 ||
        walk_cursor_open(&tree, path, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < output.count; index++) {
        if (copy_entry_remove(&tree, output.items[index], error) < 0) {
            return -1;
        }
    }
    if (thin_for_good(store, error) < 0 || workspace_load(workspace, error) < 0) {
        return -1;
    }
    AUTO_MANIFEST struct manifest rest = {0};
    for (size_t index = 0; index < workspace->manifest.count; index++) {
        const struct manifest_entry *entry = &workspace->manifest.entries[index];
        if (!walk_list_covers(&output, entry->path)) {
            manifest_add(&rest, entry);
        }
    }
    return workspace_write_manifest(store->directory, &rest, error) < 0
               ? -1
               : store_clear(store, (const char *const[]){STORE_OUTPUT, NULL}, error);
}
