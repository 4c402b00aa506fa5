#include "common/evidence/references.h"

#include "common/history/commit.h"

void seal_add_patch_ids(const struct seal *seal, struct strings *ids)
{
    static const char *const lists[] = {"commits", "applies"};
    for (size_t index = 0; index < ARRAY_LENGTH(lists); index++) {
        const cJSON *list = json_get(seal->predicate, lists[index]);
        JSON_FOR (entry, list) {
            if (object_id_is_valid(json_string(entry, "patch_id"))) {
                strings_add(ids, json_string(entry, "patch_id"));
            }
        }
    }
}

void seal_add_references(const struct seal *seal, struct strings *references)
{
    strings_add(references, seal->session);
    strings_add_vector(references, strings_vector(&seal->commits));
    seal_add_patch_ids(seal, references);
}

bool seal_has_reference(const struct seal *seal, const struct strings *sorted)
{
    AUTO_STRINGS struct strings own = {0};
    seal_add_references(seal, &own);
    for (size_t index = 0; index < own.count; index++) {
        if (strings_search(sorted, own.items[index])) {
            return true;
        }
    }
    return false;
}
