#include "policyd/audit/squash.h"

#include "common/base/text.h"

/* Gives nothing unless each is there, with the very bytes that were sealed. */
static int read_originals(const struct git_reader *reader, const cJSON *entries,
                          struct commit_range *originals, struct error *error)
{
    AUTO_STRINGS struct strings ids = {0};
    JSON_FOR (entry, entries) {
        if (!object_id_is_valid(json_string(entry, "id"))) {
            return 0;
        }
        strings_add(&ids, json_string(entry, "id"));
    }
    if (commit_range_read_ids(reader, &ids, originals, error) < 0) {
        return -1;
    }
    size_t index = 0;
    JSON_FOR (entry, entries) {
        if (originals->count != ids.count || originals->commits[index].parents.count > 1 ||
            !text_equal(originals->commits[index].sha256, json_string(entry, "sha256"))) {
            commit_range_finish(originals);
            break;
        }
        index++;
    }
    return 0;
}

/* The one whose parent is `id`, or NULL. */
static const struct commit *find_child(const struct commit_range *originals, const char *id)
{
    for (size_t index = 0; index < originals->count; index++) {
        if (strings_contain(&originals->commits[index].parents, id)) {
            return &originals->commits[index];
        }
    }
    return NULL;
}

/* The one whose parent is none of the others. */
static const struct commit *find_first(const struct commit_range *originals)
{
    AUTO_STRINGS struct strings ids = {0};
    for (size_t index = 0; index < originals->count; index++) {
        strings_add(&ids, originals->commits[index].id);
    }
    strings_sort(&ids);
    for (size_t index = 0; index < originals->count; index++) {
        const struct commit *commit = &originals->commits[index];
        if (commit->parents.count == 0 || !strings_search(&ids, commit->parents.items[0])) {
            return commit;
        }
    }
    return NULL;
}

int squash_compare(const struct git_reader *reader, const cJSON *entries,
                   const struct commit *commit, enum squash_match *match, struct error *error)
{
    AUTO_COMMIT_RANGE struct commit_range originals = {0};
    if (read_originals(reader, entries, &originals, error) < 0) {
        return -1;
    }
    /* Any commit between them would be part of their change, and no seal speaks for it. */
    const struct commit *first = find_first(&originals);
    const struct commit *last = first;
    for (size_t index = 1; last != NULL && index < originals.count; index++) {
        last = find_child(&originals, last->id);
    }
    *match = SQUASH_UNKNOWN;
    if (last == NULL) {
        return 0;
    }
    char id[SHA256_HEX_SIZE];
    if (commit_range_change_id(reader, first, last, id, error) < 0) {
        return -1;
    }
    *match = text_equal(id, commit->change_id) && id[0] != '\0' ? SQUASH_SAME : SQUASH_DIFFERENT;
    return 0;
}
