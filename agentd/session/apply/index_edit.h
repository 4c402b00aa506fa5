/* Reading a git index, and changing some of its paths in a way that can be taken back. */
#pragma once

#include "agentd/session/apply/change.h"
#include "common/base/json.h"

struct index_entry {
    char *path;
    struct version version;
    unsigned stage; /* Above 0 for a side of a conflict. */
    char tag;       /* As from `git ls-files -v`. */
};

/* Sorted by path, then stage. `{0}` is empty. */
struct index_list {
    struct index_entry *items;
    size_t count;
};

#define AUTO_INDEX_LIST CLEANUP(index_list_finish)

int index_list_read(const struct git *git, struct index_list *list, struct error *error);

/* The first entry of a path, or NULL. */
const struct index_entry *index_list_find(const struct index_list *list, const char *path);

/* Whether git leaves the file out of the working tree. */
bool index_entry_is_sparse(const struct index_entry *entry);

void index_list_finish(struct index_list *list);

/* Adds to the array `edits` that `path`, which is as in `list`, gets this version. */
void index_edit_add(cJSON *edits, const struct index_list *list, const char *path,
                    const struct version *version, bool is_sparse);

int index_edit_apply(const struct git *git, const cJSON *edits, struct error *error);

/* Whether the edits were made, and HEAD now holds them too. */
bool index_edit_is_committed(const struct git *git, const cJSON *edits);

/* Takes back the edits of the paths that have not been staged again. It can be repeated. */
int index_edit_undo(const struct git *git, const cJSON *edits, struct error *error);
