/*
 * What a session changed that no commit or diff holds: ignored files, very large files, empty
 * directories and special files. They are named and kept, and --include takes them.
 */
#pragma once

#include "agentd/session/apply/change.h"
#include "agentd/session/workspace/workspace.h"

/* Each list is sorted, and has deletions too. */
struct leftovers {
    struct strings paths;
    struct strings built; /* What a build or an install would make again. */
};

/*
 * Takes the ignored changes, but for those that are among `carried`, as after `git add -f`.
 */
void leftovers_find(const struct manifest_changes *changed, const struct changes *carried,
                    struct leftovers *leftovers);

/* Moves out of `changed->files` what staging left out, or all if the copy has only leftovers. */
void leftovers_set_aside(struct workspace *workspace, struct manifest_changes *changed,
                         const struct strings *ignored);

/* Drops those at and below the paths of a sorted list. */
void leftovers_drop(struct leftovers *leftovers, const struct strings *paths);

/*
 * Adds a short phrase, safe on a terminal, for each of `paths`, such as "core (5.0 GiB)". Beyond
 * `most` of them, a directory stands for its files.
 */
void leftovers_describe(const struct workspace *workspace, const struct strings *paths, size_t most,
                        struct strings *phrases);

/* Adds up to two lines that name the leftovers, and say how to take them from `directory`. */
void leftovers_announce(const struct workspace *workspace, const struct leftovers *leftovers,
                        const char *directory, struct strings *lines);

/* Appends a section for a summary. */
void leftovers_summarise(const struct workspace *workspace, const struct leftovers *leftovers,
                         struct buffer *out);

void leftovers_finish(struct leftovers *leftovers);
