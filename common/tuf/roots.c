#include "common/tuf/roots.h"

#include <inttypes.h>
#include <stdlib.h>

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

static int add_successor(struct tuf_roots *roots, const char *text, struct error *error)
{
    const struct tuf_metadata *current = tuf_roots_newest(roots);
    AUTO_TUF_METADATA struct tuf_metadata next = {0};
    if (roots->count >= TUF_MAX_ROOTS) {
        return error_set(error, "there are more than %d roots", TUF_MAX_ROOTS);
    }
    if (tuf_metadata_parse(TUF_ROOT, text, &next, error) < 0 ||
        tuf_metadata_check_org(&next, current, error) < 0 ||
        tuf_metadata_verify(&next, current, error) < 0 ||
        tuf_metadata_verify(&next, &next, error) < 0) {
        return -1;
    }
    if (next.version != current->version + 1) {
        return error_set(error, "root version %" PRId64 " cannot follow version %" PRId64,
                         next.version, current->version);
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
