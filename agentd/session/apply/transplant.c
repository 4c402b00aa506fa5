#include "agentd/session/apply/transplant.h"

#include "agentd/session/apply/guard.h"
#include "agentd/session/apply/names.h"
#include "agentd/session/apply/tree_edit.h"
#include "common/base/path.h"
#include "common/base/text.h"

static void note_conflict(struct replay *replay, const char *path)
{
    AUTO_FREE char *whole = path_join(replay->work->prefix, path);
    replay_obstruct(replay, "your branch has moved since the session began, and both changed %s",
                    whole);
}

static int make_anchor(const struct work *work, struct node *node, struct error *error)
{
    node->anchor = node;
    changes_finish(&node->offset);
    return text_equal(node->own_tree, node->tree)
               ? 0
               : changes_between(&work->joint, node->own_tree, node->tree, &node->offset, error);
}

/*
 * Makes in `base` the changes that the session made, where `offset` says how `base` differs from
 * what the session had. In a conflict the session's version stands.
 */
static int carry(struct replay *replay, const struct changes *offset, const char *base,
                 const struct changes *changes, char tree[GIT_ID_SIZE], struct error *error)
{
    const struct work *work = replay->work;
    AUTO_CHANGES struct changes wanted = {0};
    AUTO_CHANGES struct changes made = {0};
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        const struct change *theirs = changes_find(offset, change->path);
        struct version version = change->after;
        int merged = theirs == NULL
                         ? 1
                         : version_merge(&work->joint, work->directory, &theirs->before,
                                         &theirs->after, &change->after, &version, error);
        if (merged < 0) {
            return -1;
        }
        /* A pointer that landed before differs only as a mark does from its id. */
        if (merged == 0 && !(change_is_submodule(change) && work->applied.ref_count > 0)) {
            note_conflict(replay, change->path);
        }
        changes_add(&wanted, change->path, &change->before, &version);
    }
    if (tree_change(&work->joint, base, &wanted, tree, error) < 0 ||
        (wanted.count > 0 && changes_between(&work->joint, base, tree, &made, error) < 0)) {
        return -1;
    }
    /* A file that takes the place of a directory, or the reverse, removes what was there. */
    for (size_t index = 0; index < made.count; index++) {
        if (changes_find(changes, made.items[index].path) == NULL) {
            note_conflict(replay, made.items[index].path);
        }
    }
    return 0;
}

/* Adds each old path and then its new one. Git finds none if it cannot read the files. */
static void find_renames(const struct work *work, const char *before, const char *after,
                         struct strings *renames)
{
    AUTO_STRINGS struct strings fields = {0};
    git_run_for_list(&work->joint,
                     GIT_ARGUMENTS("diff-tree", "-r", "-z", "-M", "--diff-filter=R",
                                   "--name-status", before, after),
                     NULL, '\0', &fields, &(struct error){0});
    for (size_t index = 0; index + 2 < fields.count; index += 3) {
        strings_add(renames, fields.items[index + 1]);
        strings_add(renames, fields.items[index + 2]);
    }
}

/* Whether `changes` remove a file that `others` change too, so that a rename would matter. */
static bool removes_shared(const struct changes *changes, const struct changes *others,
                           const char *path)
{
    const struct change *removal = changes_find(changes, path);
    return removal != NULL && removal->after.mode == MODE_ABSENT &&
           changes_find(others, path) != NULL;
}

/*
 * Where one side renamed a file that the other edited, restates both as edits of the new path, and
 * the old path as removed. The approval shows the session's edit at the old path, so that edit does
 * not follow to a path which is guarded, or which the approval would have flagged.
 */
static void follow(struct replay *replay, const struct guard *guard, const struct strings *renames,
                   bool is_sessions, struct changes *offset, struct changes *changes)
{
    struct changes *renamer = is_sessions ? changes : offset;
    struct changes *editor = is_sessions ? offset : changes;
    AUTO_CHANGES struct changes moved = {0};
    for (size_t index = 0; index < renames->count; index += 2) {
        const char *old = renames->items[index];
        const char *new = renames->items[index + 1];
        struct change *addition = (struct change *)changes_find(renamer, new);
        struct change *edit = (struct change *)changes_find(editor, old);
        if (!removes_shared(renamer, editor, old) || addition == NULL) {
            continue;
        }
        bool is_taken = changes_find(editor, new) != NULL;
        bool is_removed = edit->after.mode == MODE_ABSENT;
        if (is_taken != is_removed ||
            (!is_sessions && !is_removed &&
             (guard_check(guard, replay->work, addition, &(struct error){0}) < 0 ||
              (name_runs_later(new) != NULL && name_runs_later(old) == NULL)))) {
            note_conflict(replay, old);
            continue;
        }
        addition->before = changes_find(offset, old)->before;
        if (is_removed) {
            continue;
        }
        changes_add(&moved, new, &addition->before, &edit->after);
        edit->after = changes_find(renamer, old)->after;
        if (!is_sessions) {
            AUTO_FREE char *whole = path_join(replay->work->prefix, old);
            strings_addf(&replay->followed, "%s => %s", whole, new);
        }
    }
    changes_overlay(editor, &moved);
}

static int carry_commit(struct replay *replay, const struct guard *guard, struct node *node,
                        const struct node *parent, struct error *error)
{
    const struct work *work = replay->work;
    struct node *anchor = node->anchor;
    /* Files that landed uncommitted are in the anchor, and may have gone from the copy since. */
    AUTO_CHANGES struct changes changes = {0};
    if (node->kind == NODE_FILES &&
        changes_between(&work->git, anchor->own_tree, node->own_tree, &changes, error) < 0) {
        return -1;
    }
    changes_overlay(&changes, &node->own);
    bool they_removed = false;
    bool we_removed = false;
    for (size_t index = 0; index < changes.count && replay->obstacle == NULL; index++) {
        they_removed |= removes_shared(&anchor->offset, &changes, changes.items[index].path);
        we_removed |= removes_shared(&changes, &anchor->offset, changes.items[index].path);
    }
    if (!they_removed && !we_removed) {
        return carry(replay, &anchor->offset, parent->tree, &changes, node->tree, error);
    }
    AUTO_CHANGES struct changes offset = {0};
    AUTO_STRINGS struct strings ours = {0};
    changes_overlay(&offset, &anchor->offset);
    if (they_removed && anchor->renames.count == 0) {
        find_renames(work, anchor->own_tree, anchor->tree, &anchor->renames);
    }
    if (we_removed) {
        find_renames(work, node->from_tree, node->own_tree, &ours);
    }
    follow(replay, guard, &anchor->renames, false, &offset, &changes);
    follow(replay, guard, &ours, true, &offset, &changes);
    if (carry(replay, &offset, parent->tree, &changes, node->tree, error) < 0) {
        return -1;
    }
    /* Later commits find the developer's edit at the new path. */
    return we_removed ? make_anchor(work, node, error) : 0;
}

/* What lies under a merge's later parent must be in the merge too. */
static int carry_other(struct replay *replay, struct node *node, const struct node *other,
                       struct error *error)
{
    const struct git *joint = &replay->work->joint;
    AUTO_CHANGES struct changes offset = {0};
    AUTO_CHANGES struct changes changes = {0};
    const struct tree_pair pairs[] = {
        {other->own_tree, other->tree, &offset},
        {other->own_tree, node->tree, &changes},
    };
    return work_compare(joint, pairs, ARRAY_LENGTH(pairs), error) < 0
               ? -1
               : carry(replay, &offset, other->tree, &changes, node->tree, error);
}

static int transplant(struct replay *replay, const struct guard *guard, struct node *node,
                      struct error *error)
{
    const struct work *work = replay->work;
    struct node *parent = node->graft != NULL ? node->graft : node_first_parent(node);
    node->anchor = parent != NULL ? parent->anchor : node;
    text_copy(node->tree, GIT_ID_SIZE, node->own_tree);
    if (parent != NULL &&
        (node->graft != NULL || !text_equal(parent->tree, parent->own_tree) ||
         node->anchor->offset.count > 0) &&
        carry_commit(replay, guard, node, parent, error) < 0) {
        return -1;
    }
    bool is_joined = false;
    for (size_t index = 1; index < node->parent_count; index++) {
        const struct node *other = node->parents[index].node;
        if (other->anchor != node->anchor && !text_equal(other->tree, other->own_tree)) {
            is_joined = true;
            if (carry_other(replay, node, other, error) < 0) {
                return -1;
            }
        }
    }
    return is_joined ? make_anchor(work, node, error) : 0;
}

int transplant_run(struct replay *replay, const struct guard *guard, struct error *error)
{
    struct graph *graph = &replay->graph;
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        if (node->kind == NODE_KNOWN) {
            continue;
        }
        for (size_t number = 0; number <= node->parent_count; number++) {
            struct node *parent =
                number < node->parent_count ? node->parents[number].node : node->graft;
            if (parent != NULL && parent->anchor == NULL &&
                make_anchor(replay->work, parent, error) < 0) {
                return -1;
            }
        }
        if (transplant(replay, guard, node, error) < 0) {
            return -1;
        }
    }
    return 0;
}
