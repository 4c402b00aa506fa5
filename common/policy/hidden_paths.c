#include "common/policy/hidden_paths.h"

#include <stdlib.h>

void hidden_paths_add(struct hidden_paths *hidden, const struct strings *deny,
                      const struct strings *allow)
{
    if (deny->count == 0) {
        return;
    }
    struct hidden_list *list = ARRAY_PUSH(hidden->lists, hidden->count);
    strings_add_vector(&list->deny, strings_vector(deny));
    strings_add_vector(&list->allow, strings_vector(allow));
    strings_sort_unique(&list->deny);
    strings_sort_unique(&list->allow);
    list->denied = path_patterns_create(deny);
    list->allowed = path_patterns_create(allow);
}

void hidden_paths_add_all(struct hidden_paths *hidden, const struct hidden_paths *more)
{
    for (size_t index = 0; index < more->count; index++) {
        hidden_paths_add(hidden, &more->lists[index].deny, &more->lists[index].allow);
    }
}

const char *hidden_paths_match(const struct hidden_paths *hidden, const char *path,
                               bool is_directory)
{
    for (size_t index = 0; index < hidden->count; index++) {
        const struct hidden_list *list = &hidden->lists[index];
        const char *pattern = path_patterns_match_entry(list->denied, path, is_directory);
        if (pattern != NULL &&
            path_patterns_match_entry(list->allowed, path, is_directory) == NULL) {
            return pattern;
        }
    }
    return NULL;
}

static bool holds_all(const struct strings *sorted, const struct strings *wanted)
{
    for (size_t index = 0; index < wanted->count; index++) {
        if (!strings_search(sorted, wanted->items[index])) {
            return false;
        }
    }
    return true;
}

/* A pattern is not new if an earlier list had it, with no exception that this list lacks. */
static const char *find_new_in(const struct hidden_paths *before, const struct hidden_list *list)
{
    AUTO_STRINGS struct strings known = {0};
    for (size_t index = 0; index < before->count; index++) {
        if (holds_all(&list->allow, &before->lists[index].allow)) {
            strings_add_vector(&known, strings_vector(&before->lists[index].deny));
        }
    }
    strings_sort(&known);
    for (size_t index = 0; index < list->deny.count; index++) {
        if (!strings_search(&known, list->deny.items[index])) {
            return list->deny.items[index];
        }
    }
    return NULL;
}

const char *hidden_paths_find_new(const struct hidden_paths *before,
                                  const struct hidden_paths *after)
{
    const char *pattern = NULL;
    for (size_t index = 0; pattern == NULL && index < after->count; index++) {
        pattern = find_new_in(before, &after->lists[index]);
    }
    return pattern;
}

cJSON *hidden_paths_to_json(const struct hidden_paths *hidden)
{
    cJSON *json = json_array();
    for (size_t index = 0; index < hidden->count; index++) {
        cJSON *list = json_push(json, json_object());
        json_set_bytes_list(list, "deny_read", &hidden->lists[index].deny);
        json_set_bytes_list(list, "allow_read", &hidden->lists[index].allow);
    }
    return json;
}

int hidden_paths_from_json(const cJSON *json, struct hidden_paths *hidden, struct error *error)
{
    JSON_FOR (list, json) {
        AUTO_STRINGS struct strings deny = {0};
        AUTO_STRINGS struct strings allow = {0};
        if (json_need_bytes_list(list, "deny_read", &deny, error) < 0 ||
            json_need_bytes_list(list, "allow_read", &allow, error) < 0) {
            return -1;
        }
        hidden_paths_add(hidden, &deny, &allow);
    }
    return 0;
}

void hidden_paths_finish(struct hidden_paths *hidden)
{
    for (size_t index = 0; index < hidden->count; index++) {
        strings_finish(&hidden->lists[index].deny);
        strings_finish(&hidden->lists[index].allow);
        path_patterns_release(&hidden->lists[index].denied);
        path_patterns_release(&hidden->lists[index].allowed);
    }
    free(hidden->lists);
    *hidden = (struct hidden_paths){0};
}
