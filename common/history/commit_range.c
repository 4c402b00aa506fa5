#include "common/history/commit_range.h"

#include "common/base/text.h"
#include "common/history/change_id.h"
#include "common/history/session_id.h"

#include <stdlib.h>
#include <string.h>

enum { GIT_CONFLICT = 1, GIT_USAGE = 129 };

static int add_commit(void *context, const char *id, const char *bytes, size_t length,
                      struct error *error)
{
    struct commit_range *range = context;
    return commit_parse(id, bytes, length, ARRAY_PUSH(range->commits, range->count), error);
}

int commit_range_read_ids(const struct git_reader *reader, const struct strings *ids,
                          struct commit_range *range, struct error *error)
{
    return git_reader_each_object(reader, ids, "commit", add_commit, range, error);
}

static int explain_gap(const struct git_reader *reader, struct error *error)
{
    return error_advise(error, reader->is_shallow
                                   ? "This clone is shallow: run 'git fetch --unshallow'"
                                   : "If this is a partial clone, clone again without --filter");
}

/* Prints the id of each commit that changes anything, on a line, and then its diff. */
static int diff_each(const struct git_reader *reader, const struct commit_range *range,
                     const bool *wanted, const char *const *arguments, struct git_output *diffs,
                     struct error *error)
{
    AUTO_BUFFER struct buffer ids = {0};
    for (size_t index = 0; index < range->count; index++) {
        if (range->commits[index].parents.count < 2 && (wanted == NULL || wanted[index])) {
            buffer_printf(&ids, "%s\n", range->commits[index].id);
        }
    }
    return git_reader_run(reader, arguments, ids.data, ids.length, diffs, error) < 0
               ? explain_gap(reader, error)
               : 0;
}

static int find_patch_ids(const struct git_reader *reader, struct commit_range *range,
                          struct error *error)
{
    AUTO_GIT_OUTPUT struct git_output diffs = {0};
    AUTO_GIT_OUTPUT struct git_output pairs = {0};
    if (diff_each(
            reader, range, NULL,
            GIT_ARGUMENTS("diff-tree", "--stdin", "--root", "-p", "--full-index", "--no-renames"),
            &diffs, error) < 0 ||
        git_reader_run(reader, GIT_ARGUMENTS("patch-id", "--stable"), diffs.data, diffs.length,
                       &pairs, error) < 0) {
        return -1;
    }
    /* Each line is "PATCH COMMIT", in the order of the commits. */
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, pairs.data, pairs.length, '\n');
    size_t next = 0;
    for (size_t line = 0; line < lines.count; line++) {
        size_t index = next;
        while (index < range->count &&
               !text_ends_with(lines.items[line], range->commits[index].id)) {
            index++;
        }
        if (index < range->count) {
            lines.items[line][strcspn(lines.items[line], " ")] = '\0';
            text_copy(range->commits[index].patch_id, OBJECT_ID_SIZE, lines.items[line]);
            next = index + 1;
        }
    }
    return 0;
}

int commit_range_read(const struct git_reader *reader, const char *const *selection,
                      struct commit_range *range, struct error *error)
{
    AUTO_STRINGS struct strings arguments = {0};
    AUTO_STRINGS struct strings ids = {0};
    AUTO_GIT_OUTPUT struct git_output listing = {0};
    strings_add_vector(&arguments, GIT_ARGUMENTS("rev-list", "--topo-order", "--reverse"));
    strings_add_vector(&arguments, selection);
    if (git_reader_run(reader, strings_vector(&arguments), NULL, 0, &listing, error) < 0) {
        error_wrap(error, "part of the history is missing");
        return reader->is_shallow ? explain_gap(reader, error) : -1;
    }
    strings_split(&ids, listing.data, listing.length, '\n');
    if (ids.count > RANGE_MAX_COMMITS) {
        return error_set(error, "the range has %zu commits, and the limit is %d: split it",
                         ids.count, RANGE_MAX_COMMITS);
    }
    if (commit_range_read_ids(reader, &ids, range, error) < 0) {
        return -1;
    }
    if (range->count != ids.count) {
        return error_set(error, "git cannot read all the commits that it listed: run 'git fsck'");
    }
    return find_patch_ids(reader, range, error);
}

/* Every line of a diff starts with a marker or a word, so none is an id alone. */
static const char *find_next_id(const char *cursor, const char *end, size_t digits)
{
    while (cursor < end) {
        const char *newline = memchr(cursor, '\n', (size_t)(end - cursor));
        if (newline == NULL) {
            return end;
        }
        if ((size_t)(newline - cursor) == digits && strspn(cursor, "0123456789abcdef") == digits) {
            break;
        }
        cursor = newline + 1;
    }
    return cursor;
}

int commit_range_find_change_ids(const struct git_reader *reader, struct commit_range *range,
                                 const bool *wanted, struct error *error)
{
    AUTO_GIT_OUTPUT struct git_output diffs = {0};
    if (diff_each(reader, range, wanted,
                  GIT_ARGUMENTS("diff-tree", "--stdin", "--root", CHANGE_ID_DIFF_OPTIONS), &diffs,
                  error) < 0) {
        return -1;
    }
    const char *cursor = diffs.data;
    const char *end = diffs.data + diffs.length;
    for (size_t index = 0; index < range->count; index++) {
        struct commit *commit = &range->commits[index];
        size_t digits = strlen(commit->id);
        if ((size_t)(end - cursor) > digits && memcmp(cursor, commit->id, digits) == 0) {
            const char *diff = cursor + digits + 1;
            cursor = find_next_id(diff, end, digits);
            change_id_of(diff, (size_t)(cursor - diff), commit->change_id);
        }
    }
    return 0;
}

static int run_for_id(const struct git_reader *reader, const char *const *arguments,
                      const struct buffer *input, char id[OBJECT_ID_SIZE], int *status,
                      struct error *error)
{
    AUTO_GIT_OUTPUT struct git_output output = {0};
    int result =
        git_reader_run(reader, arguments, buffer_text(input), input->length, &output, error);
    AUTO_FREE char *line = xstrndup(output.data, output.length);
    line[strcspn(line, "\n")] = '\0';
    text_copy(id, OBJECT_ID_SIZE, line);
    *status = output.status;
    return result;
}

int commit_range_change_id(const struct git_reader *reader, const struct commit *first,
                           const struct commit *last, char id[SHA256_HEX_SIZE], struct error *error)
{
    char before[OBJECT_ID_SIZE];
    if (first->parents.count > 0) {
        text_copy(before, sizeof(before), first->parents.items[0]);
    } else if (run_for_id(reader, GIT_ARGUMENTS("hash-object", "-t", "tree", "--stdin"),
                          &(struct buffer){0}, before, &(int){0}, error) < 0) {
        return -1;
    }
    AUTO_GIT_OUTPUT struct git_output diff = {0};
    if (git_reader_run(reader,
                       GIT_ARGUMENTS("diff-tree", CHANGE_ID_DIFF_OPTIONS, before, last->tree), NULL,
                       0, &diff, error) < 0) {
        return explain_gap(reader, error);
    }
    id[0] = '\0';
    if (diff.length > 0) {
        change_id_of(diff.data, diff.length, id);
    }
    return 0;
}

/* Where history is cut off, git would take related commits for unrelated ones. */
static int merge_two(const struct git_reader *reader, const char *ours, const char *theirs,
                     char tree[OBJECT_ID_SIZE], struct error *error)
{
    const char *related =
        reader->is_shallow ? "--no-allow-unrelated-histories" : "--allow-unrelated-histories";
    int status = 0;
    if (run_for_id(reader, GIT_ARGUMENTS("merge-tree", "--write-tree", related, ours, theirs),
                   &(struct buffer){0}, tree, &status, error) == 0) {
        return 1;
    }
    if (status == GIT_CONFLICT && object_id_is_valid(tree)) {
        error_clear(error);
        return 0;
    }
    return status == GIT_USAGE ? error_set(error, "checking a merge needs git 2.38 or later")
                               : explain_gap(reader, error);
}

int commit_range_is_clean_merge(const struct git_reader *reader, const struct commit *merge,
                                struct error *error)
{
    char ours[OBJECT_ID_SIZE];
    char tree[OBJECT_ID_SIZE] = "";
    text_copy(ours, sizeof(ours), merge->parents.items[0]);
    for (size_t index = 1; index < merge->parents.count; index++) {
        const char *theirs = merge->parents.items[index];
        int clean = merge_two(reader, ours, theirs, tree, error);
        if (clean <= 0) {
            return clean;
        }
        /* An octopus takes one parent at a time, and git merges only commits. */
        AUTO_BUFFER struct buffer step = {0};
        buffer_printf(&step,
                      "tree %s\nparent %s\nparent %s\nauthor - <> 0 +0000\n"
                      "committer - <> 4000000000 +0000\n\n",
                      tree, ours, theirs);
        if (index + 1 < merge->parents.count &&
            run_for_id(reader, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"), &step,
                       ours, &(int){0}, error) < 0) {
            return -1;
        }
    }
    return text_equal(tree, merge->tree);
}

void commit_range_add_references(const struct commit *commit, struct strings *references)
{
    strings_add(references, commit->id);
    if (commit->patch_id[0] != '\0') {
        strings_add(references, commit->patch_id);
    }
    for (size_t index = 0; index < commit->claim_count; index++) {
        if (session_id_is_valid(claim_sealer(&commit->claims[index]))) {
            strings_add(references, claim_sealer(&commit->claims[index]));
        }
    }
}

void commit_range_finish(struct commit_range *range)
{
    for (size_t index = 0; index < range->count; index++) {
        commit_finish(&range->commits[index]);
    }
    free(range->commits);
    *range = (struct commit_range){0};
}
