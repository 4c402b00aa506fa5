#include "agentd/session/apply/authors.h"

#include "common/base/text.h"
#include "common/history/commit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SEARCHED = 100000, MOST_ORIGINALS = 4000, MOST_TRIES = 8 };

struct original {
    struct strings fields; /* Its id, its tree, and its parent if it has one. */
    const char *author;
    struct changes changes;
};

struct originals {
    struct strings lines;
    struct original *items;
    size_t count;
};

static void originals_finish(struct originals *originals)
{
    for (size_t index = 0; index < originals->count; index++) {
        strings_finish(&originals->items[index].fields);
        changes_finish(&originals->items[index].changes);
    }
    free(originals->items);
    strings_finish(&originals->lines);
}

static bool claims_other(const struct node *node)
{
    return node->kind == NODE_AGENT && node->parent_count == 1 && node->message != NULL &&
           !text_starts_with(node->author, COMMITS_AGENT) && commit_author_is_valid(node->author);
}

/* What all of the work already builds on cannot have been picked into it. */
static void exclude_common(const struct graph *graph, struct buffer *range)
{
    AUTO_STRINGS struct strings arguments = {0};
    AUTO_STRINGS struct strings bases = {0};
    for (size_t index = 0; index < graph->count; index++) {
        if (claims_other(graph->nodes[index])) {
            const struct node *base = node_base(graph->nodes[index]);
            if (base == NULL) {
                return;
            }
            strings_add_unique(&bases, base->landed);
        }
    }
    char common[GIT_ID_SIZE];
    strings_add_vector(&arguments, GIT_ARGUMENTS("merge-base", "--octopus"));
    strings_add_vector(&arguments, strings_vector(&bases));
    if (git_run_for_id(&graph->work->real, strings_vector(&arguments), NULL, common,
                       &(struct error){0}) == 0) {
        buffer_printf(range, "^%s\n", common);
    }
}

static int list_originals(const struct graph *graph, const struct strings *claims,
                          struct originals *originals, struct error *error)
{
    const struct baseline *baseline = graph->work->baseline;
    AUTO_BUFFER struct buffer range = {0};
    AUTO_FREE char *most = xasprintf("-n%d", MOST_SEARCHED);
    git_append_list(&range, "", &baseline->operation.commits, '\n');
    buffer_printf(&range, "%s%s", baseline->start.head,
                  baseline->start.head[0] != '\0' ? "\n" : "");
    for (size_t index = 0; index < baseline->refs.count; index++) {
        if (!text_starts_with(baseline->refs.items[index].name, "refs/replace/")) {
            buffer_printf(&range, "%s\n", baseline->refs.items[index].commit);
        }
    }
    exclude_common(graph, &range);
    if (git_run_for_list(&graph->work->real,
                         GIT_ARGUMENTS("rev-list", "--no-merges", most, "--date=raw",
                                       "--encoding=none", "--format=%H %T %P\t%an <%ae> %ad",
                                       "--ignore-missing", "--branches", "--tags", "--remotes",
                                       "--stdin"),
                         &range, '\n', &originals->lines, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < originals->lines.count && originals->count < MOST_ORIGINALS;
         index++) {
        const char *line = originals->lines.items[index];
        const char *tab = strchr(line, '\t');
        if (tab != NULL && strings_search(claims, tab + 1)) {
            struct original *original = ARRAY_PUSH(originals->items, originals->count);
            original->author = tab + 1;
            strings_split(&original->fields, line, (size_t)(tab - line), ' ');
        }
    }
    return 0;
}

static int read_originals(const struct work *work, struct originals *originals, struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_STRINGS struct strings trees = {0};
    for (size_t index = 0; index < originals->count; index++) {
        const struct strings *fields = &originals->items[index].fields;
        buffer_printf(&names, "%s^{tree}\n",
                      fields->count > 2 ? fields->items[2] : tree_empty(fields->items[0]));
    }
    if (originals->count > 0 &&
        git_run_for_list(&work->joint, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)"),
                         &names, '\n', &trees, error) < 0) {
        return -1;
    }
    AUTO_FREE struct tree_pair *pairs = xcalloc(originals->count + 1, sizeof(*pairs));
    for (size_t index = 0; index < originals->count && index < trees.count; index++) {
        struct original *original = &originals->items[index];
        pairs[index] =
            (struct tree_pair){trees.items[index], original->fields.items[1], &original->changes};
    }
    return trees.count != originals->count
               ? error_set(error, "git cat-file stopped early")
               : work_compare(&work->joint, pairs, originals->count, error);
}

static bool has_same_paths(const struct changes *left, const struct changes *right)
{
    for (size_t index = 0; left->count == right->count && index < left->count; index++) {
        if (!text_equal(left->items[index].path, right->items[index].path)) {
            return false;
        }
    }
    return left->count == right->count;
}

/* A file that the copy lacks cannot be merged here, and so does not match. */
static bool is_picked(const struct work *work, const struct changes *original,
                      const struct changes *copy)
{
    for (size_t index = 0; index < copy->count; index++) {
        struct version picked;
        if (version_merge(&work->git, work->directory, &original->items[index].before,
                          &copy->items[index].before, &original->items[index].after, &picked,
                          &(struct error){0}) != 1 ||
            !version_equal(&picked, &copy->items[index].after)) {
            return false;
        }
    }
    return true;
}

static void match(const struct work *work, const struct originals *originals, struct node *node)
{
    const struct changes *changes = &node->parents[0].changes;
    for (size_t index = 0, tries = 0; index < originals->count && tries < MOST_TRIES; index++) {
        const struct original *original = &originals->items[index];
        if (!text_equal(original->author, node->author) ||
            !has_same_paths(&original->changes, changes)) {
            continue;
        }
        if (is_picked(work, &original->changes, changes)) {
            node->kind = NODE_CARRIED;
            text_copy(node->original, GIT_ID_SIZE, original->fields.items[0]);
            return;
        }
        tries++;
    }
}

int authors_match(struct graph *graph, struct error *error)
{
    CLEANUP(originals_finish) struct originals originals = {0};
    AUTO_STRINGS struct strings claims = {0};
    for (size_t index = 0; index < graph->count; index++) {
        if (claims_other(graph->nodes[index])) {
            strings_add(&claims, graph->nodes[index]->author);
        }
    }
    strings_sort(&claims);
    if (claims.count > 0 && (list_originals(graph, &claims, &originals, error) < 0 ||
                             read_originals(graph->work, &originals, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        if (claims_other(node)) {
            match(graph->work, &originals, node);
            node->lost_author = node->kind != NODE_CARRIED;
        }
        if (node->kind != NODE_CARRIED) {
            free(STEAL(node->author));
        }
    }
    return 0;
}

char *authors_developer(const struct work *work)
{
    AUTO_STRINGS struct strings lines = {0};
    git_run_for_list(&work->real, GIT_ARGUMENTS("var", "GIT_AUTHOR_IDENT"), NULL, '\n', &lines,
                     &(struct error){0});
    bool is_known = lines.count == 1 && commit_author_is_valid(lines.items[0]);
    const char *line = is_known ? lines.items[0] : "Developer <> 0 +0000";
    return xasprintf("%.*s %" PRId64 "%s", (int)(strrchr(line, '>') + 1 - line), line,
                     work->record->created_ms / 1000, strrchr(line, ' '));
}
