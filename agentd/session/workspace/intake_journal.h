/*
 * Changing a lasting copy and its baseline all at once. New files are staged in the copy's
 * directory, and then a list of steps is saved. From that moment the change has happened: whoever
 * opens the copy next finishes it. Each step can be repeated, and none follows a link.
 */
#pragma once

#include "agentd/session/workspace/store.h"
#include "agentd/session/workspace/walk.h"

/* In the staged manifest, a file with this inode gets the stamp that it has after the steps. */
enum { INTAKE_STAMP_LATER = 0 };

/* They are carried out in this order, whatever the order in which they were added. */
enum intake_step {
    INTAKE_REMOVE = 'a', /* With all that is in it. Nothing may be put at the same path. */
    INTAKE_UNLINK,
    INTAKE_REMOVE_EMPTY, /* A directory, if it is empty by then. Add parents first. */
    INTAKE_MAKE_DIRECTORY,
    INTAKE_PUT,   /* Replaces what is there, and makes missing parents. */
    INTAKE_TOUCH, /* Makes a file newer than everything else. */
};

struct intake_journal {
    const struct store *store;
    struct walk_cursor staged; /* On a directory that is laid out as the copy's is. */
    struct buffer steps;
};

#define AUTO_INTAKE_JOURNAL CLEANUP(intake_journal_finish)
#define INTAKE_JOURNAL_INIT        \
    {                              \
        .staged = WALK_CURSOR_INIT \
    }

int intake_journal_begin(const struct store *store, struct intake_journal *journal,
                         struct error *error);

/* `path` is from the copy's directory, as in "tree/main.c". */
void intake_journal_add(struct intake_journal *journal, enum intake_step step, const char *path);

/* Adds an INTAKE_PUT. Lends the directory of `staged` in which the caller must make the entry. */
int intake_journal_put(struct intake_journal *journal, const char *path, struct error *error);

/* Lists, sorted and from the tree's top, the paths that the steps would replace or remove there. */
void intake_journal_list_replaced(const struct intake_journal *journal, struct strings *paths);

/* Saves the steps and carries them out. */
int intake_journal_commit(struct intake_journal *journal, struct error *error);

/* Carries out any steps that a crash left. Call it before reading a copy's record or manifest. */
int intake_journal_complete(const struct store *store, struct error *error);

/* Drops what was staged, unless the steps were saved. */
void intake_journal_finish(struct intake_journal *journal);
