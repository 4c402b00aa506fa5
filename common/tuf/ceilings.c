#include "common/tuf/ceilings.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define GROUP_PREFIX "groups/"
#define GROUP_SUFFIX ".zon"

enum { GROUP_NAME_LIMIT = 64 };

int tuf_check_group(const char *group, struct error *error)
{
    size_t length = strspn(group, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    if (length == 0 || length > GROUP_NAME_LIMIT || group[length] != '\0') {
        return error_set(error, "'%s' is no group name: use 1 to %d of a-z, 0-9, '-' and '_'",
                         group, GROUP_NAME_LIMIT);
    }
    return 0;
}

char *tuf_group_ceiling(const char *group)
{
    return xasprintf(GROUP_PREFIX "%s" GROUP_SUFFIX, group);
}

char *tuf_ceiling_group(const char *name)
{
    if (!text_starts_with(name, GROUP_PREFIX) || !text_ends_with(name, GROUP_SUFFIX)) {
        return NULL;
    }
    const char *file = name + strlen(GROUP_PREFIX);
    AUTO_FREE char *group = xstrndup(file, strlen(file) - strlen(GROUP_SUFFIX));
    struct error ignored = {0};
    return tuf_check_group(group, &ignored) == 0 ? STEAL(group) : NULL;
}

bool tuf_falls_to_default(const struct strings *groups, const struct strings *published)
{
    for (size_t index = 0; index < groups->count; index++) {
        if (strings_contain(published, groups->items[index])) {
            return false;
        }
    }
    return strings_contain(published, TUF_DEFAULT_GROUP);
}

char *tuf_ceiling_path(const char *name, const char *sha256)
{
    const char *file = path_base(name);
    return xasprintf("targets/%.*s%s.%s", (int)(file - name), name, sha256, file);
}

void tuf_ceilings_add(struct tuf_ceilings *ceilings, const char *name, const char *text)
{
    struct tuf_ceiling *ceiling = ARRAY_PUSH(ceilings->items, ceilings->count);
    ceiling->name = xstrdup(name);
    ceiling->text = xstrdup(text);
    sha256_hex(text, strlen(text), ceiling->sha256);
}

void tuf_ceilings_copy(struct tuf_ceilings *ceilings, const struct tuf_ceilings *source,
                       size_t first)
{
    for (size_t index = first; index < source->count; index++) {
        tuf_ceilings_add(ceilings, source->items[index].name, source->items[index].text);
    }
}

int tuf_ceiling_parse(const struct tuf_ceiling *ceiling, struct policy_layer **layer,
                      struct error *error)
{
    return policy_layer_parse(policy_layer_kind_of_target(ceiling->name), ceiling->name,
                              ceiling->text, strlen(ceiling->text), layer, error);
}

const struct tuf_ceiling *tuf_ceilings_find(const struct tuf_ceilings *ceilings, const char *name)
{
    for (size_t index = 0; index < ceilings->count; index++) {
        if (text_equal(ceilings->items[index].name, name)) {
            return &ceilings->items[index];
        }
    }
    return NULL;
}

void tuf_ceilings_groups(const struct tuf_ceilings *ceilings, struct strings *groups)
{
    for (size_t index = 0; index < ceilings->count; index++) {
        AUTO_FREE char *group = tuf_ceiling_group(ceilings->items[index].name);
        if (group != NULL) {
            strings_add(groups, group);
        }
    }
}

bool tuf_ceiling_binds(const struct tuf_ceiling *ceiling, const struct strings *groups,
                       const struct strings *published)
{
    AUTO_FREE char *group = tuf_ceiling_group(ceiling->name);
    return group == NULL || strings_contain(groups, group) ||
           (text_equal(group, TUF_DEFAULT_GROUP) && tuf_falls_to_default(groups, published));
}

int tuf_ceilings_check_size(const struct tuf_ceilings *ceilings, struct error *error)
{
    size_t total = 0;
    for (size_t index = 0; index < ceilings->count; index++) {
        total += strlen(ceilings->items[index].text);
    }
    if (ceilings->count > TUF_MAX_CEILINGS || total > TUF_CEILINGS_LIMIT) {
        return error_set(error, "a release holds at most %d ceilings, of %d MiB in all",
                         TUF_MAX_CEILINGS, TUF_CEILINGS_LIMIT >> 20);
    }
    return 0;
}

int tuf_ceilings_policy(const struct tuf_ceilings *ceilings, struct policy **policy,
                        struct error *error)
{
    AUTO_POLICY struct policy *made = policy_create();
    for (size_t index = 0; index < ceilings->count; index++) {
        const struct tuf_ceiling *ceiling = &ceilings->items[index];
        bool is_org = text_equal(ceiling->name, TUF_ORG_CEILING);
        if (policy_add_text(made, is_org ? POLICY_LAYER_ORG : POLICY_LAYER_GROUP, ceiling->name,
                            ceiling->text, strlen(ceiling->text), error) < 0) {
            return -1;
        }
    }
    *policy = STEAL(made);
    return 0;
}

void tuf_ceilings_export(const struct tuf_ceilings *ceilings, cJSON *files)
{
    for (size_t index = 0; index < ceilings->count; index++) {
        const struct tuf_ceiling *ceiling = &ceilings->items[index];
        AUTO_FREE char *path = tuf_ceiling_path(ceiling->name, ceiling->sha256);
        json_set_string(files, path, ceiling->text);
    }
}

void tuf_ceilings_finish(struct tuf_ceilings *ceilings)
{
    for (size_t index = 0; index < ceilings->count; index++) {
        free(ceilings->items[index].name);
        free(ceilings->items[index].text);
    }
    free(ceilings->items);
    *ceilings = (struct tuf_ceilings){0};
}
