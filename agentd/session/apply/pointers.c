#include "agentd/session/apply/pointers.h"

#include "agentd/session/apply/guard.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

static const struct replay *find_nested(const struct replay *top, const char *whole)
{
    for (size_t index = 0; index < top->nested_count; index++) {
        if (text_equal(top->nested[index].work->prefix, whole)) {
            return &top->nested[index];
        }
    }
    return NULL;
}

static bool name_node(const struct replay *nested, struct node *node, char id[GIT_ID_SIZE])
{
    node = node_resolve(node);
    if (node->kind == NODE_KNOWN) {
        return text_copy(id, GIT_ID_SIZE, node->landed);
    }
    if (node->is_live) {
        node->is_marked = true;
        node_mark(&nested->graph, node, id);
    }
    return node->is_live;
}

static int is_available(struct pointers *pointers, const char *whole, const char *id,
                        struct error *error)
{
    const struct record *record = pointers->work->record;
    AUTO_FREE char *key = xasprintf("%s %s", id, whole);
    if (strings_contain(&pointers->available, key)) {
        return 1;
    }
    if (pointers->available.count + pointers->stranded.count >= WORK_MAX_SUBMODULE_MOVES) {
        error_set(error, "its commits pass the limit of %d moved submodules in all",
                  WORK_MAX_SUBMODULE_MOVES);
        return work_refuse(error);
    }
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *directory = path_join(record->root, whole);
    git_init_real(&real, directory);
    if (!strings_search(&record->nested, whole) ||
        git_run(&real, GIT_ARGUMENTS("cat-file", "commit", id), NULL, NULL, &(struct error){0}) <
            0) {
        return 0;
    }
    strings_add(&pointers->available, key);
    return 1;
}

/* `git add -A` takes a linked worktree for a submodule. Its work comes back by its own branch. */
static bool is_linked_worktree(const struct work *work, const char *whole)
{
    for (size_t index = 1; index < work->exported.checkout_count; index++) {
        if (text_equal(work->exported.checkouts[index].prefix, whole)) {
            return true;
        }
    }
    return false;
}

int pointers_map(struct pointers *pointers, const struct node *node, const char *path,
                 struct version *version, struct error *error)
{
    AUTO_FREE char *whole = path_join(pointers->work->prefix, path);
    const struct replay *nested = find_nested(pointers->top, whole);
    struct node *target = nested != NULL ? graph_find(&nested->graph, version->id) : NULL;
    if (target != NULL && name_node(nested, target, version->id)) {
        return 1;
    }
    bool is_known = node->kind == NODE_CARRIED || node_inherits(node, path);
    if (is_known && !strings_contain(&pointers->stranded, version->id)) {
        return 1;
    }
    int available = is_available(pointers, whole, version->id, error);
    if (available == 0) {
        strings_add(&pointers->stranded, version->id);
    }
    if (available == 0 && !is_linked_worktree(pointers->work, whole)) {
        work_leave(pointers->work->top,
                   "the commit that %s was moved to, which exists only in the copy", whole);
    }
    return available;
}

int pointers_follow(struct pointers *pointers, const struct node *node, struct changes *changes,
                    struct error *error)
{
    const char *prefix = pointers->work->prefix;
    for (size_t index = 0; index < pointers->top->nested_count; index++) {
        const struct replay *nested = &pointers->top->nested[index];
        const char *whole = nested->work->prefix;
        if (nested->work == pointers->work ||
            (prefix[0] != '\0' && !path_is_within(whole, prefix))) {
            continue;
        }
        struct node *files = graph_find(&nested->graph, nested->work->exported.checkouts[0].files);
        const struct node *tip = node_resolve(files);
        /* If they landed before, the pointer must not go back to the commit below them. */
        if (tip == NULL || (tip != files && nested->work->applied.ref_count == 0)) {
            continue;
        }
        char *path = (char *)(prefix[0] != '\0' ? path_below(whole, prefix) : whole);
        AUTO_BUFFER struct buffer entry = {0};
        struct change change = {path, .after.mode = MODE_SUBMODULE};
        if (git_run(&pointers->work->git,
                    GIT_ARGUMENTS("--literal-pathspecs", "ls-tree", node->copy_tree, "--", path),
                    NULL, &entry, error) < 0) {
            return -1;
        }
        if (text_starts_with(buffer_text(&entry), "160000 ") &&
            name_node(nested, files, change.after.id)) {
            changes_overlay(changes, &(struct changes){&change, 1});
        }
    }
    return 0;
}

/* The known commit that a pointer names or builds on, or NULL. */
static const char *find_known(const struct replay *nested, const struct version *version)
{
    for (size_t index = 0; nested != NULL && index < nested->graph.count; index++) {
        struct node *node = nested->graph.nodes[index];
        char mark[GIT_ID_SIZE] = "";
        if (node->is_marked) {
            node_mark(&nested->graph, node, mark);
        }
        if (text_equal(mark, version->id)) {
            return node_base(node) != NULL ? node_base(node)->landed : NULL;
        }
    }
    return version->mode == MODE_SUBMODULE ? version->id : NULL;
}

int pointers_check(const struct replay *top, const struct work *work, const struct guard *guard,
                   const struct change *change, struct error *error)
{
    AUTO_FREE char *whole = path_join(work->prefix, change->path);
    const struct baseline *baseline = baselines_find(&work->top->baselines, whole);
    if (!change_is_submodule(change) || !strings_search(&work->record->nested, whole)) {
        return 0;
    }
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *directory = path_join(work->record->root, whole);
    const char *before = find_known(find_nested(top, whole), &change->before);
    const char *after = find_known(find_nested(top, whole), &change->after);
    struct error ignored = {0};
    if (text_equal(before, after)) {
        return 0;
    }
    git_init_real(&real, directory);
    if (before == NULL ||
        git_run(&real, GIT_ARGUMENTS("cat-file", "-e", before), NULL, NULL, &ignored) < 0) {
        before = "HEAD";
    }
    if (after != NULL && git_run(&real, GIT_ARGUMENTS("merge-base", "--is-ancestor", before, after),
                                 NULL, NULL, &ignored) == 0) {
        return 0;
    }
    AUTO_CHANGES struct changes changes = {0};
    if (changes_between(&real, before, after != NULL ? after : tree_empty(change->after.id),
                        &changes, error) < 0) {
        return error_wrap(error, "cannot tell what moving %s changes", whole);
    }
    const struct work inner = {
        .record = work->record, .top = work->top, .prefix = whole, .baseline = baseline};
    for (size_t index = 0; index < changes.count; index++) {
        if (guard_check(guard, &inner, &changes.items[index], error) < 0 ||
            pointers_check(top, &inner, guard, &changes.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

void pointers_finish(struct pointers *pointers)
{
    strings_finish(&pointers->stranded);
    strings_finish(&pointers->available);
}
