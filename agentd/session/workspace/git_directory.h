/* Git directories of our own making, written without git or its templates. */
#pragma once

#include "agentd/session/workspace/repository.h"

/*
 * Makes an empty repository with the settings and the ignore, attribute and shallow files of
 * `model`. With no model it takes every file as plain bytes. `alternate` may be NULL.
 */
int git_directory_create(const char *path, const struct repository *model, const char *alternate,
                         struct error *error);

/* Makes an empty repository with the settings and files of one made above. Anyone may read it. */
int git_directory_duplicate(const char *path, const char *original, const char *alternate,
                            struct error *error);

/* Writes one of its files, readable by anyone whatever the umask. It is not synced. */
int git_directory_write(const char *path, const char *name, const void *bytes, size_t length,
                        struct error *error);

/* Makes a directory that anyone may enter, whatever the umask. Its parent must exist. */
int git_directory_make_open(const char *path, const char *name, struct error *error);

/* Likewise makes those of the directories above `name` that are missing. */
int git_directory_make_parents(const char *path, const char *name, struct error *error);

/* Adds settings to its configuration, from a vector of key, value, key, value. */
int git_directory_configure(const char *path, const char *const *settings, struct error *error);
