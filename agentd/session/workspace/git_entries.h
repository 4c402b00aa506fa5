/* The entries of an index or a tree. */
#pragma once

#include "agentd/session/workspace/git.h"

struct git_entry {
    const char *mode;
    const char *id;
    const char *path;
    bool is_unmerged;
};

struct git_entries {
    struct buffer text; /* What the entries point into. */
    struct git_entry *items;
    size_t count;
};

int git_entries_of_index(const struct git *git, struct git_entries *entries, struct error *error);

/* At every depth, directories included. */
int git_entries_of_commit(const struct git *git, const char *commit, struct git_entries *entries,
                          struct error *error);

bool git_entry_is_directory(const struct git_entry *entry);
bool git_entry_is_submodule(const struct git_entry *entry);

void git_entries_finish(struct git_entries *entries);
