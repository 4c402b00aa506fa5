#include "agentd/session/apply/applied.h"

#include "common/base/json.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>

enum { APPLIED_VERSION = 1, APPLIED_LIMIT = 64 << 20 };

char *applied_objects(const struct store *store, size_t number)
{
    return xasprintf("%s/" STORE_APPLIED "/%zu", store->directory, number);
}

static char *record_path(const struct store *store, size_t number)
{
    return xasprintf("%s/" STORE_APPLIED "/%zu.json", store->directory, number);
}

static void get_id(const cJSON *json, const char *key, char id[GIT_ID_SIZE])
{
    text_copy(id, GIT_ID_SIZE, json_string_or(json, key, ""));
}

int applied_read(const struct store *store, size_t number, struct applied *applied,
                 struct error *error)
{
    AUTO_FREE char *path = record_path(store, number);
    AUTO_JSON cJSON *json = NULL;
    if (!file_exists(path)) {
        return 0;
    }
    if (json_read_file(path, APPLIED_LIMIT, &json, error) < 0 ||
        json_need_version(json, APPLIED_VERSION, error) < 0 ||
        json_need_strings(json, "commits", &applied->commits, error) < 0) {
        return error_wrap(error, "cannot read what was applied before");
    }
    get_id(json, "files", applied->files);
    applied->is_uncommitted = json_is_true(json, "uncommitted");
    JSON_FOR (entry, json_get(json, "refs")) {
        AUTO_FREE char *name = NULL;
        if (json_need_bytes(entry, "name", &name, error) < 0) {
            return error_wrap(error, "%s", path);
        }
        struct applied_ref *ref = applied_set_ref(applied, name);
        get_id(entry, "copy", ref->copy);
        get_id(entry, "tree", ref->tree);
        get_id(entry, "landed", ref->landed);
        ref->is_transplanted = json_is_true(entry, "transplanted");
    }
    return 0;
}

static int keep_trees(const struct store *store, size_t number, const struct applied *applied,
                      const struct git *quarantine, struct error *error)
{
    AUTO_FREE char *objects = applied_objects(store, number);
    AUTO_FREE char *packs = path_join(objects, "pack");
    AUTO_FREE char *stem = path_join(packs, "pack");
    AUTO_BUFFER struct buffer trees = {0};
    buffer_printf(&trees, "%s%s", applied->files, applied->files[0] != '\0' ? "\n" : "");
    for (size_t index = 0; index < applied->ref_count; index++) {
        buffer_printf(&trees, "%s\n", applied->refs[index].tree);
    }
    return directory_make(packs, 0700, error) < 0
               ? -1
               : git_run(quarantine,
                         GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--local", "--window=0",
                                       "--missing=allow-any", stem),
                         &trees, NULL, error);
}

int applied_write(const struct store *store, size_t number, const struct applied *applied,
                  const struct git *quarantine, struct error *error)
{
    AUTO_JSON cJSON *json = json_object();
    json_set_integer(json, "version", APPLIED_VERSION);
    json_set_string(json, "files", applied->files);
    json_set_bool(json, "uncommitted", applied->is_uncommitted);
    json_set_strings(json, "commits", &applied->commits);
    cJSON *refs = json_set(json, "refs", json_array());
    for (size_t index = 0; index < applied->ref_count; index++) {
        const struct applied_ref *ref = &applied->refs[index];
        cJSON *entry = json_push(refs, json_object());
        json_set_bytes(entry, "name", ref->name);
        json_set_string(entry, "copy", ref->copy);
        json_set_string(entry, "tree", ref->tree);
        json_set_string(entry, "landed", ref->landed);
        json_set_bool(entry, "transplanted", ref->is_transplanted);
    }
    AUTO_FREE char *path = record_path(store, number);
    return keep_trees(store, number, applied, quarantine, error) < 0
               ? -1
               : json_write_file(path, json, 0600, error);
}

int applied_list_landed(const struct store *store, const struct buffer *lines, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_LANDED);
    AUTO_BUFFER struct buffer text = {0};
    if (lines->length == 0) {
        return 0;
    }
    if (file_exists(path) && file_read(path, APPLIED_LIMIT, &text, error) < 0) {
        return -1;
    }
    buffer_append(&text, lines->data, lines->length);
    return file_replace(path, text.data, text.length, 0600, error);
}

struct applied_ref *applied_find_ref(const struct applied *applied, const char *name)
{
    for (size_t index = 0; index < applied->ref_count; index++) {
        if (text_equal(applied->refs[index].name, name)) {
            return &applied->refs[index];
        }
    }
    return NULL;
}

struct applied_ref *applied_set_ref(struct applied *applied, const char *name)
{
    struct applied_ref *ref = applied_find_ref(applied, name);
    if (ref == NULL) {
        ref = ARRAY_PUSH(applied->refs, applied->ref_count);
        ref->name = xstrdup(name);
    }
    return ref;
}

void applied_finish(struct applied *applied)
{
    for (size_t index = 0; index < applied->ref_count; index++) {
        free(applied->refs[index].name);
    }
    free(applied->refs);
    strings_finish(&applied->commits);
    *applied = (struct applied){0};
}
