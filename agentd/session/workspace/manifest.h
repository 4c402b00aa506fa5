/*
 * What a copy held before its session began. Nobody can set a file's change time, so an entry
 * whose stamp is the same has not been touched.
 */
#pragma once

#include "common/base/file.h"

#include <sys/stat.h>

enum { MANIFEST_MAX_ENTRIES = 4000000, MANIFEST_MAX_PATH_BYTES = 400 << 20 };

struct manifest_entry {
    char *path;   /* "" for the top. */
    char *stamp;  /* From manifest_stamp. */
    char *origin; /* The stamp of the project's file that it is a copy of; "" if none. */
    bool is_directory;
};

/* Sorted by path. `{0}` is empty. */
struct manifest {
    struct manifest_entry *entries;
    size_t count;
    struct timespec newest; /* The latest change time that manifest_scan saw. */
};

#define AUTO_MANIFEST CLEANUP(manifest_finish)

/* Type, mode, inode, size and both times, as one word. */
NEVER_NULL char *manifest_stamp(const struct stat *status);

bool manifest_is_link(const struct manifest_entry *entry);

/* Whether its last change was so long before `now` that any later one must give a new stamp. */
bool manifest_is_settled(const struct stat *status, struct timespec now);

/* Reads a copy as it is now. Whatever its owner cannot read is first made readable. */
int manifest_scan(const char *tree, struct manifest *manifest, struct error *error);

/*
 * Waits until the file system's clock has passed every time in a scan, so that the next write to
 * any entry changes its stamp. `probe` is a file on the same file system, whose times it sets.
 */
int manifest_settle(const struct manifest *manifest, int probe, struct error *error);

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);

struct manifest_changes {
    struct strings files;     /* Written, added or removed outside git's directories. Sorted. */
    struct strings committed; /* Git directories in which a branch or a tag changed. */
    bool directories;         /* A directory outside git's was touched. */
    bool refs;                /* A HEAD, branch, tag or stash was. */
    bool git;                 /* Anything in a git directory was. */
};

#define AUTO_MANIFEST_CHANGES CLEANUP(manifest_changes_finish)

void manifest_compare(const struct manifest *before, const struct manifest *after,
                      struct manifest_changes *changes);

/* What follows the first ".git" in a path: "" for that directory, NULL if there is none. */
const char *manifest_git_part(const char *path);

void manifest_format(const struct manifest *manifest, struct buffer *out);
int manifest_parse(const char *text, size_t length, struct manifest *manifest, struct error *error);

void manifest_changes_finish(struct manifest_changes *changes);
void manifest_finish(struct manifest *manifest);
