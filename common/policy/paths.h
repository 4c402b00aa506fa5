/*
 * Matching paths against patterns. path_syntax.h makes the patterns from what people write.
 *
 * A pattern is a path from the project's root, and covers what it names and everything below.
 * Within one name, '*', '?' and [a-z] are wildcards that also match a leading dot. A whole name of
 * two stars stands for any number of directories, none included. A name that is spelt exactly like
 * the pattern always matches, so "app/[id]" needs no escaping. A pattern that ends in a slash
 * names only directories.
 */
#pragma once

#include "common/base/strings.h"

/* Immutable, and safe to use from several threads. */
struct path_patterns;

#define AUTO_PATH_PATTERNS CLEANUP(path_patterns_release)

/* Copies the patterns. NULL is an empty list. */
NEVER_NULL struct path_patterns *path_patterns_create(const struct strings *patterns);

/*
 * The pattern that covers a project-relative path or one of its parents, or NULL. The path has no
 * "." or ".." names, and need not exist.
 */
const char *path_patterns_match(const struct path_patterns *patterns, const char *path);

/* The same, for a path that may be a directory. A link counts as one, since it can lead to one. */
const char *path_patterns_match_entry(const struct path_patterns *patterns, const char *path,
                                      bool is_directory);

/* Whether anything below this directory ("" for the root) could be covered. For pruning walks. */
bool path_patterns_reach_below(const struct path_patterns *patterns, const char *directory);

/*
 * Adds what the patterns go on to name below a directory: "key" for "deploy/key" below "deploy".
 * What they name below every directory alike is left out.
 */
void path_patterns_below(const struct path_patterns *patterns, const char *directory,
                         struct strings *tails);

/* Destroys `*held` and sets it to NULL. */
void path_patterns_release(struct path_patterns **held);
