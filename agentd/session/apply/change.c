#include "agentd/session/apply/change.h"

#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>
#include <string.h>

enum { LISTING_LIMIT = 64 << 20, OCTAL = 8 };

static int compare_changes(const void *left, const void *right)
{
    return strcmp(((const struct change *)left)->path, ((const struct change *)right)->path);
}

static bool parse_version(const char *mode, const char *id, struct version *version)
{
    char *end = NULL;
    version->mode = (unsigned)strtoul(mode, &end, OCTAL);
    return *end == '\0' && object_id_is_valid(id) &&
           text_copy(version->id, sizeof(version->id), id);
}

int changes_parse(const char *text, size_t length, struct changes *changes, struct error *error)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, text, length, '\0');
    for (size_t index = 0; index < fields.count; index += 2) {
        /* ":MODE MODE ID ID STATUS", then the path. */
        AUTO_STRINGS struct strings words = {0};
        struct change change = {0};
        strings_split(&words, fields.items[index], strlen(fields.items[index]), ' ');
        if (index + 1 == fields.count || words.count != 5 || words.items[0][0] != ':' ||
            !parse_version(words.items[0] + 1, words.items[2], &change.before) ||
            !parse_version(words.items[1], words.items[3], &change.after)) {
            return error_set(error, "git listed a change that cannot be read");
        }
        change.path = xstrdup(fields.items[index + 1]);
        *ARRAY_PUSH(changes->items, changes->count) = change;
    }
    if (changes->count > 0) {
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    }
    return 0;
}

int changes_between(const struct git *git, const char *before, const char *after,
                    struct changes *changes, struct error *error)
{
    AUTO_BUFFER struct buffer listing = {.limit = LISTING_LIMIT};
    if (git_run(git,
                GIT_ARGUMENTS("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none",
                              before, after),
                NULL, &listing, error) < 0) {
        return -1;
    }
    return changes_parse(buffer_text(&listing), listing.length, changes, error);
}

const struct change *changes_find(const struct changes *changes, const char *path)
{
    struct change key = {.path = (char *)path};
    return changes->count == 0
               ? NULL
               : bsearch(&key, changes->items, changes->count, sizeof(key), compare_changes);
}

void changes_finish(struct changes *changes)
{
    for (size_t index = 0; index < changes->count; index++) {
        free(changes->items[index].path);
    }
    free(changes->items);
    *changes = (struct changes){0};
}

bool change_is_submodule(const struct change *change)
{
    return change->before.mode == MODE_SUBMODULE || change->after.mode == MODE_SUBMODULE;
}

bool version_equal(const struct version *left, const struct version *right)
{
    return left->mode == right->mode && text_equal(left->id, right->id);
}

void version_append_entry(struct buffer *entries, const char *path, const struct version *version)
{
    buffer_printf(entries, "%o %s\t%s", version->mode, version->id, path);
    buffer_append_byte(entries, '\0');
}

int tree_build(const struct git *git, const char *base, const struct buffer *entries,
               char tree[GIT_ID_SIZE], struct error *error)
{
    if (git_run(git, GIT_ARGUMENTS("read-tree", base != NULL ? base : "--empty"), NULL, NULL,
                error) < 0 ||
        (entries != NULL && entries->length > 0 &&
         git_run(git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), entries, NULL, error) <
             0)) {
        return -1;
    }
    return git_run_for_id(git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error);
}

bool version_is_file(const struct version *version)
{
    return version->mode == MODE_FILE || version->mode == MODE_PROGRAM;
}

static int merge_contents(const struct git *git, const char *scratch,
                          const struct version *const sides[3], char id[GIT_ID_SIZE],
                          struct error *error)
{
    AUTO_STRINGS struct strings files = {0};
    for (size_t index = 0; index < 3; index++) {
        strings_addf(&files, "%s/side-%zu", scratch, index);
        if (tree_remove(files.items[index], error) < 0 ||
            git_run_to_file(git, GIT_ARGUMENTS("cat-file", "blob", sides[index]->id), NULL,
                            files.items[index], error) < 0) {
            return -1;
        }
    }
    AUTO_BUFFER struct buffer text = {0};
    int conflicts = git_try(
        git, GIT_ARGUMENTS("merge-file", "-p", files.items[0], files.items[1], files.items[2]),
        NULL, &text, error);
    if (conflicts < 0) {
        return -1;
    }
    if (conflicts > 0) {
        error_clear(error);
        return 0;
    }
    return git_run_for_id(git, GIT_ARGUMENTS("hash-object", "-w", "--stdin"), &text, id, error) < 0
               ? -1
               : 1;
}

int version_merge(const struct git *git, const char *scratch, const struct version *base,
                  const struct version *ours, const struct version *theirs, struct version *merged,
                  struct error *error)
{
    if (version_equal(ours, theirs) || version_equal(base, theirs)) {
        *merged = *ours;
        return 1;
    }
    if (version_equal(base, ours)) {
        *merged = *theirs;
        return 1;
    }
    if (!version_is_file(base) || !version_is_file(ours) || !version_is_file(theirs)) {
        return 0;
    }
    struct version result = {.mode = theirs->mode == base->mode ? ours->mode : theirs->mode};
    const struct version *const sides[] = {ours, base, theirs};
    int outcome = merge_contents(git, scratch, sides, result.id, error);
    if (outcome > 0) {
        *merged = result;
    }
    return outcome;
}
