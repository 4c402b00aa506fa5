/*
 * What a copy held when it last agreed with the project.
 *
 * A directory whose stamp is the same is not listed again. So an entry may have a directory's true
 * stamp only if the manifest has every name that was then in it. manifest_add sees to that.
 */
#pragma once

#include "agentd/session/workspace/stamp.h"
#include "common/base/file.h"

enum { MANIFEST_MAX_ENTRIES = 4000000, MANIFEST_MAX_PATH_BYTES = 400 << 20 };

struct manifest_entry {
    char *path; /* "" for the top. */
    struct stamp stamp;
    struct stamp original; /* Of the project's file that it is a copy of, if any. */
    bool is_directory;
    bool is_unsettled; /* The original was so new that a further change might not show. */
    bool is_ignored;   /* Git ignores it, and all below it. */
    bool is_built;     /* A build or dependency directory, or within one. */
    bool is_linked;    /* It has other names too. */
};

/* Sorted by path. `{0}` is empty. */
struct manifest {
    struct manifest_entry *entries;
    size_t count;
    bool is_unmarked; /* Read from version 1, which does not say what is ignored or built. */
};

#define AUTO_MANIFEST CLEANUP(manifest_finish)

bool manifest_is_link(const struct manifest_entry *entry);

/* Whether the project's file, which has this status now, is what the entry was copied from. */
bool manifest_is_original(const struct manifest_entry *entry, const struct stat *status);

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);

/*
 * Appends a duplicate of an entry, and returns it until the next change. A directory gets a stamp
 * that matches none. Call manifest_sort afterwards, unless the entries came in order.
 */
struct manifest_entry *manifest_add(struct manifest *manifest, const struct manifest_entry *entry);
void manifest_sort(struct manifest *manifest);

/* Moves in the entries of `newer`, in place of any at their paths. One with no stamp removes. */
void manifest_merge(struct manifest *manifest, struct manifest *newer);

/* What follows the first ".git" in a path: "" for that directory, NULL if there is none. */
const char *manifest_git_part(const char *path);

void manifest_format(const struct manifest *manifest, struct buffer *out);

int manifest_parse(const char *text, size_t length, struct manifest *manifest, struct error *error);

int manifest_read(const char *path, struct manifest *manifest, struct error *error);
int manifest_write(const char *path, const struct manifest *manifest, struct error *error);

void manifest_finish(struct manifest *manifest);
