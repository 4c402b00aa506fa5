/*
 * Copying single entries from one tree to another, following no link in either. Everything made
 * here belongs to sandbox_identity().
 */
#pragma once

#include "agentd/session/workspace/walk.h"

enum copy_times {
    COPY_SAME_TIMES,
    COPY_NEW_TIMES, /* So that a build takes it for newer than any output that is there. */
};

/*
 * Copies a file, a link, an overlay's whiteout or an empty directory, with its permissions and no
 * extended attribute. Blocks are shared where the file system can, and holes stay holes. In `to`,
 * its directory must exist and its name be free. Returns 0 if `from` has no such entry, else 1.
 */
int copy_entry(struct walk_cursor *from, struct walk_cursor *to, const char *path,
               enum copy_times times, struct error *error);

/* As copy_entry, where the status of the original is known. */
int copy_entry_known(struct walk_cursor *from, struct walk_cursor *to, const char *path,
                     const struct stat *status, enum copy_times times, struct error *error);

/* Makes a file with this text, whose name must be free. */
int copy_entry_write(struct walk_cursor *to, const char *path, const char *text, size_t length,
                     mode_t mode, struct error *error);

/* Removes whatever is at a path, if anything is. */
int copy_entry_remove(struct walk_cursor *tree, const char *path, struct error *error);

/*
 * Makes each path of a sorted list in the tree `to` what it is in the tree `from`, or absent. It
 * makes the directories above a path too. A directory that both trees have keeps its contents.
 */
int copy_paths(const char *from, const char *to, const struct strings *paths, enum copy_times times,
               struct error *error);

/* Gives one entry to sandbox_identity(), if that is not who we are. Sets errno on failure. */
int copy_entry_give_away(int directory, const char *name);
