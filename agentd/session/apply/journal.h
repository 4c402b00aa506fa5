/*
 * What makes a landing all or nothing. Its steps are written down first, under Chock's state, and
 * then taken: working files, indexes, and last the refs. Until the last repository's refs move,
 * any process that holds the lock can take the steps back. After that it can finish them.
 */
#pragma once

#include "agentd/session/apply/real_git.h"
#include "agentd/session/apply/swap.h"

struct journal_worktree {
    struct real_git real;
    cJSON *index_edits; /* See index_edit.h. */
    cJSON *moves;       /* See ref_edit.h. */
    bool concludes;     /* The git command that is under way there ends. */
};

struct journal {
    char *session; /* Whose work it lands. */
    char *root;
    int64_t began_ms;
    struct swap swap;
    struct journal_worktree **worktrees;
    size_t count;
};

#define AUTO_JOURNAL CLEANUP(journal_finish)

/* Opens and adds a worktree. */
int journal_add_worktree(struct journal *journal, const char *directory,
                         struct journal_worktree **worktree, struct error *error);

/* How the names of a project's lock and journal begin. Worktrees and submodules share them. */
int journal_name(const char *root, char **stem, struct error *error);

/*
 * Takes the lock, and returns its descriptor. Settles a landing that was cut off, and adds what to
 * tell the developer. `error->number` is EWOULDBLOCK if another process holds the lock.
 */
int journal_lock(const char *stem, struct strings *notes, struct error *error);

/* Takes all the steps, or none. `notes` gets anything that is left for the developer to do. */
int journal_run(struct journal *journal, int lock, struct strings *notes, struct error *error);

/* Settles any landing that was cut off in the project around `directory`. */
void journal_recover(const char *directory, struct strings *notes);

void journal_finish(struct journal *journal);
