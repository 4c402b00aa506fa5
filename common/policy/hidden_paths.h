/*
 * The paths that a policy keeps from a session. Each file's allow_read excepts from that file's own
 * deny_read, so the lists are kept apart: a path is hidden if any one file hides it.
 */
#pragma once

#include "common/base/json.h"
#include "common/policy/paths.h"

struct hidden_list {
    struct strings deny;
    struct strings allow;
    struct path_patterns *denied;
    struct path_patterns *allowed;
};

/* `{0}` hides nothing. */
struct hidden_paths {
    struct hidden_list *lists;
    size_t count;
};

#define AUTO_HIDDEN_PATHS CLEANUP(hidden_paths_finish)

/* Copies one file's two lists. It does nothing if `deny` is empty. */
void hidden_paths_add(struct hidden_paths *hidden, const struct strings *deny,
                      const struct strings *allow);
void hidden_paths_add_all(struct hidden_paths *hidden, const struct hidden_paths *more);

/* The pattern that hides a path, or NULL. The arguments are as for path_patterns_match_entry. */
const char *hidden_paths_match(const struct hidden_paths *hidden, const char *path,
                               bool is_directory);

/* A pattern by which `after` may hide something that `before` shows, or NULL. */
const char *hidden_paths_find_new(const struct hidden_paths *before,
                                  const struct hidden_paths *after);

/* [{"deny_read", "allow_read"}] */
NEVER_NULL cJSON *hidden_paths_to_json(const struct hidden_paths *hidden);
int hidden_paths_from_json(const cJSON *json, struct hidden_paths *hidden, struct error *error);

void hidden_paths_finish(struct hidden_paths *hidden);
