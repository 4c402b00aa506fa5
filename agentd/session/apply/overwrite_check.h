/* Edits to the developer's working files, and whether one would overwrite anything else. */
#pragma once

#include "agentd/session/workspace/walk.h"

enum edit_kind { EDIT_REMOVE, EDIT_WRITE, EDIT_DIRECTORY };

struct edit {
    char *path;
    enum edit_kind kind;
    char *found; /* From edit_mark, of the file that it may replace; NULL if there is none. */
    const char *source; /* For EDIT_WRITE, a directory that has the new file at the same path. */
    bool same_mode;     /* It stays executable or not, whatever the source is. */
    bool own_mode;      /* Nobody whom the source's permissions keep out may use it. */
};

/* The edits below one directory. */
struct edits {
    char *top;
    char *git_directory; /* NULL without git. */
    struct edit *items;
    size_t count;
};

/* Tells a file from its later versions, and survives a rename. */
NEVER_NULL char *edit_mark(const struct stat *status);

/*
 * Where a file system ignores case, the new name of a file that is renamed in case alone already
 * finds that file. These tell it from any other, by a list of the files that are to be removed.
 * Sort the list before searching it.
 */
void leaving_add(struct strings *leaving, struct walk_cursor *real, const char *path);
bool leaving_has(const struct strings *leaving, const struct stat *status);

/* Copies the edit's path and mark. */
void edits_add(struct edits *edits, struct edit edit);
void edits_finish(struct edits *edits);

/*
 * Sorts the edits, and only reads. Fails with ERROR_IN_THE_WAY, naming it, if anything that they
 * do not account for stands where they put something, even an ignored file or one in a submodule.
 */
int overwrite_check(struct edits *edits, struct error *error);
