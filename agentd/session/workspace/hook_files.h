/*
 * Finding the hooks that git runs for a commit, and the files that they need. Nothing here runs a
 * hook. What lies among the project's own files is in a copy already, so it is only pointed to.
 */
#pragma once

#include "common/base/file.h"

#include <sys/stat.h>

enum { HOOK_FILES_MOST_FILES = 4096, HOOK_FILES_MOST_MIB = 128 };

struct hook_file {
    size_t directory; /* A number in `directories`. */
    char *name;       /* From there. */
    struct stat status;
    char *target;            /* For a link that may be followed: where it leads, or */
    size_t target_directory; /* if that is a bare name, in the directory of this number. */
};

struct hook_files {
    struct strings directories; /* Outside the project's files. The first is .git/hooks. */
    struct hook_file *files;
    size_t count;
    char *in_project; /* The directory that git takes hooks from, if it is among the files. */
    size_t active;    /* Otherwise its number. */
    bool any;         /* Whether git would run any commit hook. */
    bool leads_out;   /* The directory is behind a link that may not be followed. */
    bool too_large;   /* A limit above was passed, and `files` is not complete. */
};

struct hook_files_request {
    const char *root; /* The project's. */
    const char *work_tree;
    const char *common_directory;
    const char *setting; /* The developer's core.hooksPath, or NULL. */
};

void hook_files_find(const struct hook_files_request *request, struct hook_files *hooks);

/* Whether git runs a hook of this name when it makes a commit. */
bool commit_hook_is_named(const char *name);

/* Appends text that differs whenever the hooks do. */
void hook_files_describe(const struct hook_files *hooks, struct buffer *out);

void hook_files_finish(struct hook_files *hooks);
