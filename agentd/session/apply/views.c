#include "agentd/session/apply/views.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/tree_edit.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { SUBJECT_WIDTH = 100 };

static void add_path(struct strings *paths, const struct work *work, const char *path)
{
    AUTO_FREE char *whole = path_join(work->prefix, path);
    strings_add(paths, whole);
}

static bool has_contents(const struct version *version)
{
    return version->mode != MODE_ABSENT && version->mode != MODE_SUBMODULE;
}

static bool is_readable(const struct baseline *baseline, const char *path,
                        const struct version *version, const char *answer)
{
    return text_equal(answer, "x") && !strings_search(&baseline->hidden_paths, path) &&
           !strings_search(&baseline->hidden_ids, version->id);
}

/*
 * Leaves out the changes that end in a hidden file, or in another that the copy lacks. What takes
 * the place of such a file may be the session's own, and so is shown as a new file.
 */
static int drop_unseen(struct views *views, struct diff_view *view, struct error *error)
{
    const struct work *work = view->work;
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_STRINGS struct strings answers = {0};
    AUTO_CHANGES struct changes undoing = {0};
    AUTO_CHANGES struct changes removing = {0};
    AUTO_CHANGES struct changes seen = {0};
    struct version absent = {0};
    memset(absent.id, '0', strlen(view->after));
    const char *present = tree_empty(view->after);
    for (size_t index = 0; index < view->changes.count; index++) {
        const struct change *change = &view->changes.items[index];
        buffer_printf(&ids, "%s\n%s\n", has_contents(&change->before) ? change->before.id : present,
                      has_contents(&change->after) ? change->after.id : present);
    }
    if (git_run_for_list(&work->git, GIT_ARGUMENTS("cat-file", "--batch-check=x", "--buffer"), &ids,
                         '\n', &answers, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < view->changes.count && 2 * index + 1 < answers.count; index++) {
        const struct change *change = &view->changes.items[index];
        char *const *answer = &answers.items[2 * index];
        bool has_before = is_readable(work->baseline, change->path, &change->before, answer[0]);
        if (!is_readable(work->baseline, change->path, &change->after, answer[1]) ||
            (!has_before && change->after.mode == MODE_ABSENT)) {
            changes_add(&undoing, change->path, &change->after, &change->before);
            add_path(&views->unseen, work, change->path);
            continue;
        }
        changes_add(&seen, change->path, has_before ? &change->before : &absent, &change->after);
        if (!has_before) {
            changes_add(&removing, change->path, &change->before, &absent);
        }
    }
    changes_finish(&view->changes);
    changes_overlay(&view->changes, &seen);
    return tree_change(&work->git, view->before, &removing, view->before, error) < 0
               ? -1
               : tree_change(&work->git, view->after, &undoing, view->after, error);
}

/* Whether the working files' view says all of it, but for lines that are the developer's own. */
static bool is_in_files(const struct replay *part, const struct changes *changes)
{
    for (size_t index = 0; part != NULL && index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        const struct change *shown = changes_find(&part->work->changes, change->path);
        if (shown == NULL) {
            return false;
        }
        bool is_same = version_equal(&shown->before, &change->before) &&
                       (version_equal(&shown->after, &change->after) ||
                        (shown->after.mode == MODE_SUBMODULE && change_is_submodule(change)));
        if (!is_same && !strings_search(&part->overlap, change->path)) {
            return false;
        }
    }
    return part != NULL;
}

/* Takes `changes` over. A view of nothing is not added, and nor is one that `part`'s files repeat.
 */
static int add_view(struct views *views, struct diff_view view, struct changes *changes,
                    const char *title, const struct replay *part, struct error *error)
{
    view.changes = *changes;
    *changes = (struct changes){0};
    bool is_needed = view.changes.count > 0 && !is_in_files(part, &view.changes);
    int result = is_needed && view.kind != VIEW_FILES ? drop_unseen(views, &view, error) : 0;
    if (result < 0 || view.changes.count == 0 || is_in_files(part, &view.changes)) {
        changes_finish(&view.changes);
        return result;
    }
    view.title = title != NULL ? commit_message_subject(title, SUBJECT_WIDTH) : NULL;
    *ARRAY_PUSH(views->items, views->count) = view;
    return 0;
}

static struct diff_view make_view(enum view_kind kind, const struct work *work, const char *before,
                                  const char *after)
{
    struct diff_view view = {.kind = kind, .work = work};
    text_copy(view.before, GIT_ID_SIZE, before);
    text_copy(view.after, GIT_ID_SIZE, after);
    return view;
}

static int add_files(struct views *views, const struct work *work, struct error *error)
{
    AUTO_CHANGES struct changes changes = {0};
    changes_overlay(&changes, &work->changes);
    return add_view(views, make_view(VIEW_FILES, work, work->before, work->after), &changes, NULL,
                    NULL, error);
}

static bool repeats_earlier(const struct replay *part, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (text_equal(part->moves[earlier].from_tree, part->moves[index].from_tree) &&
            text_equal(part->moves[earlier].own_tree, part->moves[index].own_tree)) {
            return true;
        }
    }
    return false;
}

/* Adds "ID PATH" to `shown` for the last version of each file, and the bare path. */
static int add_moves(struct views *views, const struct replay *part, struct strings *shown,
                     struct error *error)
{
    for (size_t index = 0; index < part->move_count; index++) {
        const struct ref_move *move = &part->moves[index];
        AUTO_CHANGES struct changes changes = {0};
        AUTO_FREE char *name = replay_name_move(part, move);
        if (text_equal(move->from_tree, move->own_tree) || repeats_earlier(part, index)) {
            continue;
        }
        if (changes_between(&part->work->git, move->from_tree, move->own_tree, &changes, error) <
            0) {
            return -1;
        }
        for (size_t number = 0; number < changes.count; number++) {
            const struct change *change = &changes.items[number];
            strings_addf(shown, "%s %s", change->after.id, change->path);
            strings_addf(shown, "/%s", change->path);
        }
        /* Only a move that ends in the files is sure to be what they show. */
        bool is_files = text_equal(move->commit, part->work->exported.checkouts[0].files);
        if (add_view(views, make_view(VIEW_MOVE, part->work, move->from_tree, move->own_tree),
                     &changes, name, is_files ? part : NULL, error) < 0) {
            return -1;
        }
    }
    strings_sort(shown);
    return 0;
}

/* Merges one more parent into `tree`. In a conflict, and for what cannot be read, it stays. */
static int merge_parent(const struct work *work, const struct node *node, size_t number,
                        char tree[GIT_ID_SIZE], struct error *error)
{
    const struct node *other = node->parents[number].node;
    AUTO_FREE char *left = xasprintf("%s^1", node->id);
    AUTO_FREE char *right = xasprintf("%s^%zu", node->id, number + 1);
    char base[GIT_ID_SIZE];
    if (git_run_for_id(&work->git, GIT_ARGUMENTS("merge-base", left, right), NULL, base,
                       &(struct error){0}) < 0) {
        text_copy(base, sizeof(base), tree_empty(tree));
    }
    AUTO_CHANGES struct changes ours = {0};
    AUTO_CHANGES struct changes theirs = {0};
    if (changes_between(&work->git, base, tree, &ours, error) < 0 ||
        changes_between(&work->git, base, other->own_tree, &theirs, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < theirs.count; index++) {
        struct change *change = &theirs.items[index];
        const struct change *own = changes_find(&ours, change->path);
        struct version merged = own != NULL ? own->after : change->after;
        if (own != NULL) {
            version_merge(&work->git, work->directory, &change->before, &own->after, &change->after,
                          &merged, &(struct error){0});
        }
        change->after = merged;
    }
    return tree_change(&work->git, tree, &theirs, tree, error);
}

static int add_merge(struct views *views, const struct work *work, const struct node *node,
                     struct error *error)
{
    struct diff_view view = make_view(VIEW_MERGE, work, node->from_tree, node->own_tree);
    for (size_t index = 1; index < node->parent_count; index++) {
        if (merge_parent(work, node, index, view.before, error) < 0) {
            return -1;
        }
    }
    AUTO_CHANGES struct changes changes = {0};
    return changes_between(&work->git, view.before, view.after, &changes, error) < 0
               ? -1
               : add_view(views, view, &changes,
                          node->message != NULL ? node->message : "(not committed)", NULL, error);
}

static int add_commit(struct views *views, const struct work *work, const struct node *node,
                      const struct strings *shown, struct error *error)
{
    bool is_needed = false;
    for (size_t index = 0; index < node->own.count; index++) {
        const struct change *change = &node->own.items[index];
        AUTO_FREE char *version = xasprintf("%s %s", change->after.id, change->path);
        AUTO_FREE char *path = xasprintf("/%s", change->path);
        if (!strings_search(shown, version)) {
            add_path(strings_search(shown, path) ? &views->redone : &views->undone, work,
                     change->path);
            is_needed = true;
        }
    }
    AUTO_CHANGES struct changes changes = {0};
    if (is_needed) {
        changes_overlay(&changes, &node->own);
    }
    return add_view(views, make_view(VIEW_COMMIT, work, node->from_tree, node->own_tree), &changes,
                    node->message != NULL ? node->message : "(not committed)", NULL, error);
}

/* Files that landed uncommitted are still changes in the copy, and have been read once. */
static int note_landed(const struct replay *part, struct strings *shown, struct error *error)
{
    for (size_t index = 0; index < part->graph.count; index++) {
        const struct node *node = part->graph.nodes[index];
        AUTO_CHANGES struct changes changes = {0};
        if (node->graft != NULL && node->from_tree[0] != '\0' &&
            changes_between(&part->work->git, node->from_tree, node->graft->own_tree, &changes,
                            error) < 0) {
            return -1;
        }
        for (size_t number = 0; number < changes.count; number++) {
            strings_addf(shown, "%s %s", changes.items[number].after.id,
                         changes.items[number].path);
        }
    }
    return 0;
}

static int add_history(struct views *views, const struct replay *part, struct error *error)
{
    AUTO_STRINGS struct strings shown = {0};
    if (note_landed(part, &shown, error) < 0 || add_moves(views, part, &shown, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < part->graph.count; index++) {
        const struct node *node = part->graph.nodes[index];
        /* A merge that the replay added has no change of its own. */
        if (!node->is_live || (node->parent_count > 1 && node->id[0] == '\0')) {
            continue;
        }
        if ((node->parent_count > 1 ? add_merge(views, part->work, node, error)
                                    : add_commit(views, part->work, node, &shown, error)) < 0) {
            return -1;
        }
    }
    return 0;
}

int views_find(const struct work *work, const struct replay *replay, struct views *views,
               struct error *error)
{
    for (size_t index = 0; work_part(work, index) != NULL; index++) {
        if (add_files(views, work_part(work, index), error) < 0) {
            return -1;
        }
    }
    REPLAY_FOR (part, replay) {
        if (add_history(views, part, error) < 0) {
            return -1;
        }
    }
    strings_sort_unique(&views->undone);
    strings_sort_unique(&views->redone);
    strings_sort_unique(&views->unseen);
    return 0;
}

void views_finish(struct views *views)
{
    for (size_t index = 0; index < views->count; index++) {
        free(views->items[index].title);
        changes_finish(&views->items[index].changes);
    }
    free(views->items);
    strings_finish(&views->undone);
    strings_finish(&views->redone);
    strings_finish(&views->unseen);
    *views = (struct views){0};
}
