#include "agentd/session/workspace/kept_output.h"

#include "agentd/session/workspace/work_paths.h"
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

int kept_output_save(const struct store *store, const struct strings *output, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_OUTPUT);
    AUTO_JSON cJSON *json = json_object();
    json_set_integer(json, "version", OUTPUT_VERSION);
    json_set_bytes_list(json, "paths", output);
    return output->count > 0 ? json_write_file(path, json, 0600, error) : tree_remove(path, error);
}

int kept_output_read(const struct store *store, struct strings *output, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_OUTPUT);
    AUTO_JSON cJSON *json = NULL;
    if (!file_exists(path)) {
        return 0;
    }
    return json_read_file(path, OUTPUT_LIMIT, &json, error) < 0 ||
                   json_need_version(json, OUTPUT_VERSION, error) < 0
               ? -1
               : json_need_bytes_list(json, "paths", output, error);
}
