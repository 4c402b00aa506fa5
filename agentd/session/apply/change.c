#include "agentd/session/apply/change.h"

#include "agentd/session/apply/objects.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LISTING_LIMIT = 64 << 20, LISTINGS_LIMIT = 256 << 20, OCTAL = 8 };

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
    changes_sort(changes);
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

int changes_between_many(const struct git *git, const struct tree_pair *pairs, size_t count,
                         size_t most, struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer listing = {.limit = LISTINGS_LIMIT};
    for (size_t index = 0; index < count; index++) {
        buffer_printf(&input, "%s %s\n", pairs[index].before, pairs[index].after);
    }
    if (count > 0 && git_run(git,
                             GIT_ARGUMENTS("diff-tree", "--stdin", "-r", "-z", "--no-renames",
                                           "--ignore-submodules=none"),
                             &input, &listing, error) < 0) {
        return -1;
    }
    const char *cursor = buffer_text(&listing);
    const char *end = cursor + listing.length;
    /* Git repeats each line, and then lists its changes. It skips a tree that it lacks. */
    for (size_t index = 0, total = 0; index < count; index++) {
        AUTO_FREE char *line = xasprintf("%s %s\n", pairs[index].before, pairs[index].after);
        if (!text_starts_with(cursor, line)) {
            return error_set(error, "git cannot compare the trees %s and %s", pairs[index].before,
                             pairs[index].after);
        }
        const char *start = cursor + strlen(line);
        for (cursor = start; *cursor == ':'; total++) {
            for (int field = 0; field < 2 && cursor < end; field++) {
                cursor += strlen(cursor);
                cursor += cursor < end ? 1 : 0;
            }
        }
        if (total > most) {
            errno = EFBIG;
            return error_errno(error, "there are more than %zu changes", most);
        }
        if (changes_parse(start, (size_t)(cursor - start), pairs[index].changes, error) < 0) {
            return -1;
        }
    }
    return 0;
}

void changes_add(struct changes *changes, const char *path, const struct version *before,
                 const struct version *after)
{
    *ARRAY_PUSH(changes->items, changes->count) = (struct change){xstrdup(path), *before, *after};
}

void changes_sort(struct changes *changes)
{
    if (changes->count > 0) {
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    }
}

void changes_overlay(struct changes *changes, const struct changes *newer)
{
    size_t sorted = changes->count;
    for (size_t index = 0; index < newer->count; index++) {
        const struct change *change = &newer->items[index];
        struct change *old =
            (struct change *)changes_find(&(struct changes){changes->items, sorted}, change->path);
        if (old != NULL) {
            old->after = change->after;
        } else {
            changes_add(changes, change->path, &change->before, &change->after);
        }
    }
    if (changes->count > sorted) {
        changes_sort(changes);
    }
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
    return objects_run_apart(git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error);
}

const char *tree_empty(const char *id)
{
    return strlen(id) == SHA1_DIGITS
               ? "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
               : "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";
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
    return objects_run_apart(git, GIT_ARGUMENTS("hash-object", "-w", "--stdin"), &text, id, error) <
                   0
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
