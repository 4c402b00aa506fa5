#include "common/tuf/compare.h"

#include "common/base/text.h"
#include "common/policy/diff.h"

/* A ceiling from a later version may hold anything back, so replacing it counts as a widening. */
static void note_unreadable(const struct tuf_ceiling *ceiling, cJSON *report)
{
    cJSON *change = json_push(json_get(report, "widens"), json_object());
    json_set_string(change, "ceiling", ceiling->name);
    json_set_string(change, "setting", "version");
    json_set_string(change, "subject", NULL);
    json_set_string(change, "before", "unreadable here");
    json_set_string(change, "after", "replaced");
    json_set(change, "example", NULL);
}

static int compare_ceiling(const struct tuf_ceiling *before, const struct tuf_ceiling *after,
                           struct policy_layer *org, cJSON *report, struct error *error)
{
    if (before != NULL && after != NULL && text_equal(before->sha256, after->sha256)) {
        return 0;
    }
    AUTO_LAYER struct policy_layer *old_layer = NULL;
    AUTO_LAYER struct policy_layer *new_layer = NULL;
    struct error unreadable = {0};
    if (after != NULL && tuf_ceiling_parse(after, &new_layer, error) < 0) {
        return -1;
    }
    if (before != NULL && tuf_ceiling_parse(before, &old_layer, &unreadable) < 0) {
        note_unreadable(before, report);
        return 0;
    }
    const struct tuf_ceiling *either = after != NULL ? after : before;
    policy_diff_add(report, &(struct policy_change){either->name, old_layer, new_layer, org});
    return 0;
}

/*
 * A group that gains or loses its ceiling takes some devices from under groups/default.zon, or puts
 * them there. Adds what that widens or narrows, by the `list` to keep, under the group's name.
 */
static int compare_with_default(const struct tuf_ceiling *before, const struct tuf_ceiling *after,
                                struct policy_layer *org, const char *list, cJSON *report,
                                struct error *error)
{
    if (before == NULL || after == NULL || text_equal(before->name, after->name)) {
        return 0;
    }
    AUTO_JSON cJSON *both = policy_diff_create();
    if (compare_ceiling(before, after, org, both, error) < 0) {
        return -1;
    }
    const char *name = text_equal(after->name, TUF_DEFAULT_CEILING) ? before->name : after->name;
    const cJSON *changes = json_get(both, list);
    JSON_FOR (change, changes) {
        json_set_string(json_push(json_get(report, list), json_copy(change)), "ceiling", name);
    }
    return 0;
}

/* For an org.zon that gains its first prices or loses its last. Unreadable ceilings are noted
 * elsewhere. */
static void compare_group_prices(const struct tuf_ceilings *before, struct policy_layer *org,
                                 cJSON *report)
{
    AUTO_LAYER struct policy_layer *old_org = NULL;
    if (before->count == 0 ||
        tuf_ceiling_parse(&before->items[0], &old_org, &(struct error){0}) < 0 ||
        (old_org->settings.prices.count == 0) == (org->settings.prices.count == 0)) {
        return;
    }
    const struct policy_change change = {TUF_ORG_CEILING, old_org, org, NULL};
    for (size_t index = 1; index < before->count; index++) {
        AUTO_LAYER struct policy_layer *group = NULL;
        if (tuf_ceiling_parse(&before->items[index], &group, &(struct error){0}) == 0) {
            policy_diff_add_group_prices(report, &change, group);
        }
    }
}

int tuf_ceilings_compare(const struct tuf_ceilings *before, const struct tuf_ceilings *after,
                         cJSON **report, struct error *error)
{
    AUTO_JSON cJSON *found = policy_diff_create();
    AUTO_LAYER struct policy_layer *org = NULL;
    if (tuf_ceiling_parse(&after->items[0], &org, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < after->count; index++) {
        const struct tuf_ceiling *ceiling = &after->items[index];
        const struct tuf_ceiling *old = tuf_ceilings_find(before, ceiling->name);
        if (compare_ceiling(old, ceiling, index > 0 ? org : NULL, found, error) < 0 ||
            (old == NULL && compare_with_default(tuf_ceilings_find(before, TUF_DEFAULT_CEILING),
                                                 ceiling, org, "widens", found, error) < 0)) {
            return -1;
        }
    }
    for (size_t index = 1; index < before->count; index++) {
        const struct tuf_ceiling *ceiling = &before->items[index];
        if (tuf_ceilings_find(after, ceiling->name) == NULL &&
            (compare_ceiling(ceiling, NULL, org, found, error) < 0 ||
             compare_with_default(ceiling, tuf_ceilings_find(after, TUF_DEFAULT_CEILING), org,
                                  "narrows", found, error) < 0)) {
            return -1;
        }
    }
    compare_group_prices(before, org, found);
    *report = STEAL(found);
    return 0;
}
