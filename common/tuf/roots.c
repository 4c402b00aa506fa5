#include "common/tuf/roots.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void append(struct tuf_roots *roots, struct tuf_metadata *root)
{
    *ARRAY_PUSH(roots->items, roots->count) = *root;
    *root = (struct tuf_metadata){0};
}

int tuf_roots_pin(struct tuf_roots *roots, const char *text, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (tuf_metadata_parse(TUF_ROOT, text, &root, error) < 0 ||
        tuf_metadata_verify(&root, &root, error) < 0) {
        return -1;
    }
    append(roots, &root);
    return 0;
}

int tuf_roots_pin_digest(struct tuf_roots *roots, const cJSON *files, const char *digest,
                         struct error *error)
{
    JSON_FOR (file, files) {
        AUTO_TUF_METADATA struct tuf_metadata root = {0};
        struct error ignored = {0};
        if (cJSON_IsString(file) &&
            tuf_metadata_parse(TUF_ROOT, file->valuestring, &root, &ignored) == 0 &&
            text_equal(root.digest, digest)) {
            return tuf_roots_pin(roots, root.text, error);
        }
    }
    return error_set(error, "the server does not have the trusted root");
}

static const cJSON *earlier_of(const struct tuf_metadata *root)
{
    return json_get(tuf_metadata_extension(root), TUF_EARLIER_ROOTS);
}

int tuf_roots_pin_earlier(struct tuf_roots *roots, const cJSON *files,
                          const struct tuf_metadata *later, struct error *error)
{
    const cJSON *digests = earlier_of(later);
    JSON_FOR (digest, digests) {
        struct error absent = {0};
        if (tuf_roots_pin_digest(roots, files, cJSON_GetStringValue(digest), &absent) == 0) {
            return 0;
        }
    }
    return error_set(error, "there is neither root %" PRId64 " nor one that it names as earlier",
                     later->version);
}

cJSON *tuf_root_lineage(const struct tuf_metadata *root)
{
    cJSON *lineage = json_array();
    json_push_string(lineage, root->digest);
    const cJSON *digests = earlier_of(root);
    JSON_FOR (digest, digests) {
        if (cJSON_GetArraySize(lineage) < TUF_MAX_EARLIER_ROOTS) {
            json_push(lineage, json_copy(digest));
        }
    }
    return lineage;
}

static const char *predecessor_of(const struct tuf_metadata *root)
{
    return json_string(tuf_metadata_extension(root), "previous");
}

int tuf_root_check_successor(const struct tuf_metadata *root, const struct tuf_metadata *next,
                             struct error *error)
{
    if (tuf_metadata_check_org(next, root, error) < 0) {
        return -1;
    }
    if (next->version != root->version + 1) {
        return error_set(error, "root version %" PRId64 " cannot follow version %" PRId64,
                         next->version, root->version);
    }
    if (predecessor_of(next) != NULL && !text_equal(predecessor_of(next), root->digest)) {
        return error_set(error,
                         "root version %" PRId64 " follows another root than the trusted one",
                         next->version);
    }
    return 0;
}

int tuf_roots_recall(struct tuf_roots *roots, const cJSON *files, struct error *error)
{
    while (roots->count < TUF_MAX_ROOTS && predecessor_of(&roots->items[0]) != NULL) {
        AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, roots->items[0].version - 1);
        AUTO_TUF_METADATA struct tuf_metadata earlier = {0};
        const char *text = json_string(files, path);
        if (text == NULL) {
            return 0;
        }
        if (tuf_metadata_parse(TUF_ROOT, text, &earlier, error) < 0 ||
            tuf_root_check_successor(&earlier, &roots->items[0], error) < 0) {
            return -1;
        }
        struct tuf_metadata first = earlier;
        append(roots, &earlier);
        memmove(roots->items + 1, roots->items, (roots->count - 1) * sizeof(first));
        roots->items[0] = first;
    }
    return 0;
}

static int add_successor(struct tuf_roots *roots, const char *text, struct error *error)
{
    const struct tuf_metadata *current = tuf_roots_newest(roots);
    AUTO_TUF_METADATA struct tuf_metadata next = {0};
    if (roots->count >= TUF_MAX_ROOTS) {
        return error_set(error, "there are more than %d roots", TUF_MAX_ROOTS);
    }
    if (tuf_metadata_parse(TUF_ROOT, text, &next, error) < 0 ||
        tuf_root_check_successor(current, &next, error) < 0 ||
        tuf_metadata_verify(&next, current, error) < 0 ||
        tuf_metadata_verify(&next, &next, error) < 0) {
        return -1;
    }
    append(roots, &next);
    return 0;
}

int tuf_roots_follow(struct tuf_roots *roots, const cJSON *files, struct error *error)
{
    for (;;) {
        AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, tuf_roots_newest(roots)->version + 1);
        const char *text = json_string(files, path);
        if (text == NULL) {
            return 0;
        }
        if (add_successor(roots, text, error) < 0) {
            return -1;
        }
    }
}

const struct tuf_metadata *tuf_roots_newest(const struct tuf_roots *roots)
{
    return &roots->items[roots->count - 1];
}

const struct tuf_metadata *tuf_roots_find(const struct tuf_roots *roots, int64_t version)
{
    for (size_t index = 0; index < roots->count; index++) {
        if (roots->items[index].version == version) {
            return &roots->items[index];
        }
    }
    return NULL;
}

void tuf_roots_export(const struct tuf_roots *roots, cJSON *files)
{
    for (size_t index = 0; index < roots->count; index++) {
        tuf_metadata_export(&roots->items[index], files);
    }
}

void tuf_roots_finish(struct tuf_roots *roots)
{
    for (size_t index = 0; index < roots->count; index++) {
        tuf_metadata_finish(&roots->items[index]);
    }
    free(roots->items);
    *roots = (struct tuf_roots){0};
}
