/* What a session changed in a copy, by kind. Finding it starts no process. */
#pragma once

#include "agentd/session/workspace/manifest.h"

/* The first three list files and links that were written, added or removed. All are sorted. */
struct manifest_changes {
    struct strings files;     /* Source, and new files of which only git knows what they are. */
    struct strings ignored;   /* Ignored at the start, or within such. Empty directories too. */
    struct strings built;     /* The same, but a build or an install would make them again. */
    struct strings committed; /* Git directories in which a branch or a tag changed. */
    struct strings moved;     /* Those in which any ref or HEAD changed, or went. */
    bool directories;         /* A directory outside git's was touched. */
    bool refs;                /* A HEAD, branch, tag or stash was. */
    bool git;                 /* Anything in a git directory was, outside ignored directories. */
};

#define AUTO_MANIFEST_CHANGES CLEANUP(manifest_changes_finish)

/* Compares the copy at `tree` with its manifest. */
int manifest_find_changes(const struct manifest *manifest, const char *tree,
                          struct manifest_changes *changes, struct error *error);

/* The same, from the result of manifest_scan_difference. */
void manifest_sort_out(const struct manifest *manifest, const struct manifest *difference,
                       struct manifest_changes *changes);

/*
 * Takes git's word on `files`. `ignored` is a sorted list of files and directories, with no slash
 * at the end, and whatever it covers moves to `ignored` or `built`.
 */
void manifest_changes_ignore(struct manifest_changes *changes, const struct manifest *manifest,
                             const struct strings *ignored);

/*
 * The topmost build or dependency directory above an ignored path, or NULL. A new directory is
 * judged by its name, and by the names in it that the sorted list `changed` has.
 */
char *manifest_build_directory(const struct manifest *manifest, const struct strings *changed,
                               const char *path);

void manifest_changes_finish(struct manifest_changes *changes);
