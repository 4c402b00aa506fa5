/* Path names, and where a user's files belong. */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

/* "directory/name", with one slash. An empty directory gives `name`. */
NEVER_NULL char *path_join(const char *directory, const char *name);

/* Everything before the last slash: "/" for "/name", and "." for a bare name. */
NEVER_NULL char *path_parent(const char *path);

/* Everything after the last slash. Points into `path`. */
const char *path_base(const char *path);

/* Whether `path` is `directory` or lies below it, going by the names alone. */
bool path_is_within(const char *path, const char *directory);

/* What follows `directory/` in a path that is within it; "" for the directory itself. */
const char *path_below(const char *path, const char *directory);

/* Makes a path absolute against `base` and folds ".", ".." and repeated slashes, by name alone. */
NEVER_NULL char *path_absolute(const char *path, const char *base);

/* Adds the existing paths that a glob matches under `base`, an absolute path taken literally. */
void path_glob(const char *base, const char *pattern, struct strings *paths);

/* Adds the directories of a list such as PATH's value, which may be NULL. */
void path_split_list(const char *list, struct strings *directories);

/* The program of this name in the first of the directories that has one, or NULL. */
char *path_find_program(const struct strings *directories, const char *name);

enum { PATH_MOST_LINKS = 40 }; /* As many as the kernel follows. */

/*
 * Resolves the first link in `*path`, which is absolute, adding it and its content to `links`.
 * Returns 1 if there was one, 0 if there is none left, and -1 if the path leads nowhere.
 */
int path_follow_link(char **path, struct strings *links);

/* The home directory in the user database, or NULL. */
char *path_account_home(void);

/* The home directory: $HOME if that is absolute, or else the account's. */
int path_home(char **home, struct error *error);

enum path_kind {
    PATH_CONFIG,
    PATH_DATA,
    PATH_STATE,
    PATH_CACHE,
};

/* `name` under one of the XDG base directories, such as ~/.config/NAME. Creates nothing. */
int path_xdg(enum path_kind kind, const char *name, char **path, struct error *error);
