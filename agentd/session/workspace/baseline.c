#include "agentd/session/workspace/baseline.h"

#include "agentd/session/workspace/git_directory.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define BASELINE_FILE "baseline.json"
#define TREES_FILE "trees.json"

enum { BASELINE_VERSION = 1, BASELINE_LIMIT = 1 << 30 };

static char *directory_of(const struct store *store, size_t number)
{
    return xasprintf("%s/" STORE_GIT "/%zu", store->directory, number);
}

static int save(const struct store *store, size_t number, const char *name, cJSON *json,
                struct error *error)
{
    json_set_integer(json, "version", BASELINE_VERSION);
    AUTO_FREE char *directory = directory_of(store, number);
    AUTO_FREE char *text = json_print(json);
    return git_directory_write(directory, name, text, strlen(text), error);
}

static int load(const struct store *store, size_t number, const char *name, cJSON **json,
                struct error *error)
{
    AUTO_FREE char *directory = directory_of(store, number);
    AUTO_FREE char *path = path_join(directory, name);
    return json_read_file(path, BASELINE_LIMIT, json, error) < 0
               ? -1
               : json_need_version(*json, BASELINE_VERSION, error);
}

static void set_optional(cJSON *json, const char *key, const char *value)
{
    if (value != NULL) {
        json_set_bytes(json, key, value);
    }
}

static int get_optional(const cJSON *json, const char *key, char **value, struct error *error)
{
    return json_get(json, key) != NULL ? json_need_bytes(json, key, value, error) : 0;
}

static void get_id(const cJSON *json, const char *key, char id[GIT_ID_SIZE])
{
    text_copy(id, GIT_ID_SIZE, json_string_or(json, key, ""));
}

int baseline_write(const struct store *store, const struct baseline *baseline, struct error *error)
{
    const struct operation *operation = &baseline->operation;
    AUTO_JSON cJSON *json = json_object();
    AUTO_BUFFER struct buffer refs = {0};
    git_refs_format(&baseline->refs, &refs);
    json_set_bytes(json, "prefix", baseline->prefix);
    set_optional(json, "branch", baseline->branch);
    json_set_string(json, "head", baseline->start.head);
    json_set_bytes(json, "refs", buffer_text(&refs));
    set_optional(json, "operation", operation->name);
    json_set_bytes_list(json, "operation_commits", &operation->commits);
    set_optional(json, "operation_branch", operation->branch);
    json_set_bytes_list(json, "hidden_ids", &baseline->hidden_ids);
    json_set_bytes_list(json, "hidden_paths", &baseline->hidden_paths);
    set_optional(json, "hooks", baseline->hooks);
    return save(store, baseline->number, BASELINE_FILE, json, error);
}

int baseline_write_trees(const struct store *store, size_t number, const struct record_start *start,
                         struct error *error)
{
    AUTO_JSON cJSON *json = json_object();
    json_set_string(json, "staged", start->staged);
    json_set_string(json, "snapshot", start->snapshot);
    return save(store, number, TREES_FILE, json, error);
}

static int read_given(const struct store *store, struct baseline *baseline, struct error *error)
{
    struct operation *operation = &baseline->operation;
    AUTO_JSON cJSON *json = NULL;
    AUTO_FREE char *refs = NULL;
    if (load(store, baseline->number, BASELINE_FILE, &json, error) < 0 ||
        json_need_bytes(json, "prefix", &baseline->prefix, error) < 0 ||
        get_optional(json, "branch", &baseline->branch, error) < 0 ||
        json_need_bytes(json, "refs", &refs, error) < 0 ||
        get_optional(json, "operation", &operation->name, error) < 0 ||
        json_need_bytes_list(json, "operation_commits", &operation->commits, error) < 0 ||
        get_optional(json, "operation_branch", &operation->branch, error) < 0 ||
        json_need_bytes_list(json, "hidden_ids", &baseline->hidden_ids, error) < 0 ||
        json_need_bytes_list(json, "hidden_paths", &baseline->hidden_paths, error) < 0 ||
        get_optional(json, "hooks", &baseline->hooks, error) < 0) {
        return -1;
    }
    git_refs_parse(refs, &baseline->refs);
    get_id(json, "head", baseline->start.head);
    get_id(json, "head", baseline->start.base);
    baseline->start.history = true;
    return 0;
}

static int read_trees(const struct store *store, struct baseline *baseline, struct error *error)
{
    AUTO_JSON cJSON *json = NULL;
    if (load(store, baseline->number, TREES_FILE, &json, error) < 0) {
        return -1;
    }
    get_id(json, "staged", baseline->start.staged);
    get_id(json, "snapshot", baseline->start.snapshot);
    return 0;
}

static void take_from_record(const struct record *record, struct baseline *baseline)
{
    baseline->prefix = xstrdup("");
    baseline->start = record->start;
    text_replace(&baseline->branch, record->branch);
    if (record->branch != NULL && record->start.base[0] != '\0') {
        git_refs_add(&baseline->refs, record->branch, record->start.base, record->start.base, NULL);
    }
}

int baselines_read(const struct store *store, const struct record *record,
                   struct baselines *baselines, struct error *error)
{
    size_t count = record->nested.count + (record->git ? 1 : 0);
    for (size_t number = 0; number < count; number++) {
        AUTO_FREE char *directory = directory_of(store, number);
        AUTO_FREE char *path = path_join(directory, BASELINE_FILE);
        bool is_own = record->git && number == 0;
        if (!file_exists(path)) {
            if (is_own) {
                take_from_record(record, ARRAY_PUSH(baselines->items, baselines->count));
            }
            continue;
        }
        struct baseline *baseline = ARRAY_PUSH(baselines->items, baselines->count);
        baseline->number = number;
        if (read_given(store, baseline, error) < 0 ||
            (!is_own && read_trees(store, baseline, error) < 0)) {
            return error_wrap(error, "cannot read the baseline in %s", directory);
        }
        if (is_own) {
            baseline->start = record->start;
        }
    }
    return 0;
}

const struct baseline *baselines_find(const struct baselines *baselines, const char *prefix)
{
    for (size_t index = 0; index < baselines->count; index++) {
        if (text_equal(baselines->items[index].prefix, prefix)) {
            return &baselines->items[index];
        }
    }
    return NULL;
}

void baselines_finish(struct baselines *baselines)
{
    for (size_t index = 0; index < baselines->count; index++) {
        baseline_finish(&baselines->items[index]);
    }
    free(baselines->items);
    *baselines = (struct baselines){0};
}

void baseline_finish(struct baseline *baseline)
{
    free(baseline->prefix);
    free(baseline->branch);
    git_refs_finish(&baseline->refs);
    operation_finish(&baseline->operation);
    strings_finish(&baseline->hidden_ids);
    strings_finish(&baseline->hidden_paths);
    free(baseline->hooks);
    *baseline = (struct baseline){0};
}
