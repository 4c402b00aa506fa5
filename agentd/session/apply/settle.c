#include "agentd/session/apply/settle.h"

#include "agentd/session/apply/moves.h"
#include "agentd/session/apply/objects.h"
#include "agentd/session/apply/ref_names.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>

enum { DROP = 0, KEEP = 1 };

/* A ref as it was when the copy last agreed with the real repository. Any id may be "". */
struct agreed {
    const char *copy;   /* Its commit in the copy. */
    const char *base;   /* What that commit is in the real repository. */
    const char *landed; /* The ref there: the same, or the working files that landed on top. */
    const char *tree;   /* The session's work on it then. */
    bool is_transplanted;
};

static struct agreed find_agreed(const struct replay *replay, const struct ref_move *move)
{
    const struct work *work = replay->work;
    const struct applied_ref *applied = applied_find_ref(&work->applied, move->name);
    if (applied != NULL) {
        const char *base = strings_get_variable(&work->applied.commits, applied->copy);
        return (struct agreed){applied->copy, base != NULL ? base : applied->copy, applied->landed,
                               applied->tree, applied->is_transplanted};
    }
    const struct git_ref *given = git_refs_find(&work->baseline->refs, move->name);
    const char *id = given != NULL ? given->id : "";
    if (text_equal(move->name, "HEAD")) {
        id = work->baseline->start.base;
    }
    const struct node *node = graph_find(&replay->graph, id);
    return node != NULL ? (struct agreed){id, node->landed, node->landed, node->own_tree, false}
                        : (struct agreed){id, id, id, tree_empty(work->after), false};
}

/* The tip, or its parent if it is working files that change nothing. NULL if that leaves none. */
static struct node *find_last_commit(const struct ref_move *move)
{
    struct node *tip = move->tip;
    bool is_empty = tip->kind == NODE_FILES && tip->own.count == 0 && tip->parent_count == 1;
    return is_empty ? node_first_parent(tip) : tip;
}

static bool has_new_commits(const struct ref_move *move)
{
    const struct node *last = find_last_commit(move);
    return last != NULL && last->kind != NODE_KNOWN;
}

static int obstruct(struct replay *replay, const struct ref_move *move, const char *what)
{
    AUTO_FREE char *name = replay_name_move(replay, move);
    replay_obstruct(replay, "%s %s since the session began", name, what);
    return KEEP;
}

static bool has_merge(struct graph *graph, struct node *tip)
{
    AUTO_NODES struct nodes found = {0};
    graph_walk(graph, tip, &found);
    for (size_t index = 0; index < found.count; index++) {
        if (found.items[index]->kind != NODE_KNOWN && found.items[index]->parent_count > 1) {
            return true;
        }
    }
    return false;
}

/* The commit whose first parent the branch was at. If there is none, a merge takes its place. */
static int find_root(struct replay *replay, struct ref_move *move, const struct agreed *agreed,
                     struct node **root, struct error *error)
{
    for (struct node *node = move->tip; node != NULL && node->kind != NODE_KNOWN;) {
        struct node *parent = node_first_parent(node);
        if (text_equal(parent != NULL ? parent->id : "", agreed->copy) &&
            (parent == NULL || parent->kind == NODE_KNOWN)) {
            *root = node;
            return 0;
        }
        node = parent;
    }
    AUTO_FREE char *name = replay_name_move(replay, move);
    struct node *merge = graph_add(&replay->graph, NODE_AGENT, NULL);
    merge->message =
        xasprintf("Merge the work of session %s into %s", replay->work->record->session, name);
    node_add_parent(merge, NULL);
    node_add_parent(merge, move->tip);
    text_copy(merge->own_tree, GIT_ID_SIZE, move->tip->own_tree);
    *root = move->tip = merge;
    return changes_between(&replay->work->git, agreed->tree, merge->own_tree, &merge->own, error);
}

/* `is_ahead` says that the real branch still has all that it had. A merge would bring that back. */
static int graft(struct replay *replay, struct ref_move *move, const struct agreed *agreed,
                 bool is_ahead, struct error *error)
{
    struct node *root = NULL;
    if (find_root(replay, move, agreed, &root, error) < 0) {
        return -1;
    }
    if ((!is_ahead && has_merge(&replay->graph, move->tip)) ||
        (root->graft != NULL && !text_equal(root->graft->landed, move->before))) {
        return obstruct(replay, move, "has moved");
    }
    if (root->graft == NULL) {
        root->graft = graph_add(&replay->graph, NODE_KNOWN, root);
        text_copy(root->graft->landed, GIT_ID_SIZE, move->before);
        text_copy(root->graft->tree, GIT_ID_SIZE, move->before_tree);
        text_copy(root->graft->own_tree, GIT_ID_SIZE, agreed->tree);
    }
    move->is_grafted = !text_equal(move->before, agreed->landed);
    return KEEP;
}

static int is_ancestor(const struct replay *replay, const char *older, const char *newer,
                       struct error *error)
{
    return older[0] == '\0' ? 1
                            : graph_is_ancestor(&replay->graph, older,
                                                &(struct strings){(char **)&newer, 1}, error);
}

/* The session went forward from where the branch was, and so did, or may, the developer. */
static int settle_forward(struct replay *replay, struct ref_move *move, const struct agreed *agreed,
                          bool may_graft, struct error *error)
{
    const struct node *last = find_last_commit(move);
    bool is_moved = !text_equal(move->before, agreed->landed);
    bool is_pending = !text_equal(agreed->base, agreed->landed);
    if (!is_moved && !is_pending) {
        return KEEP;
    }
    int is_ahead = is_ancestor(replay, agreed->landed, move->before, error);
    int is_merged =
        is_ahead > 0 ? graph_reaches(&replay->graph, move->tip, move->before, error) : 0;
    int is_behind = is_pending || last == NULL || last->kind != NODE_KNOWN
                        ? 0
                        : is_ancestor(replay, last->landed, move->before, error);
    if (is_ahead < 0 || is_merged < 0 || is_behind < 0) {
        return -1;
    }
    if (is_merged || is_behind) {
        return is_behind ? DROP : KEEP;
    }
    if (agreed->landed[0] == '\0' && !text_equal(move->name, replay->work->baseline->branch)) {
        return obstruct(replay, move, "was also made here");
    }
    if (!may_graft && is_moved) {
        return obstruct(replay, move, "has moved");
    }
    return graft(replay, move, agreed, is_ahead, error);
}

static int settle_branch(struct replay *replay, struct ref_move *move, bool may_graft,
                         struct error *error)
{
    struct agreed agreed = find_agreed(replay, move);
    bool is_head = text_equal(move->name, "HEAD");
    bool is_pending = !text_equal(agreed.base, agreed.landed);
    /* Files that landed before are grafted again, to learn the commit that stands for them. */
    if (text_equal(move->copy, agreed.copy) && text_equal(move->own_tree, agreed.tree) &&
        (move->tip->kind == NODE_KNOWN || move->tip->parent_count == 1) &&
        !(is_pending && move->tip->kind == NODE_FILES && text_equal(move->before, agreed.landed))) {
        return DROP;
    }
    if (is_head && replay->work->prefix[0] == '\0' && !has_new_commits(move) && !is_pending) {
        return DROP;
    }
    if (agreed.landed[0] != '\0') {
        text_copy(move->from_tree, GIT_ID_SIZE, agreed.tree);
    }
    if (move->before[0] == '\0') {
        return agreed.landed[0] == '\0'
                   ? KEEP
                   : obstruct(replay, move, is_head ? "has moved to a branch" : "was deleted");
    }
    int descends =
        agreed.base[0] == '\0' ? 1 : graph_reaches(&replay->graph, move->tip, agreed.base, error);
    if (descends != 0) {
        return descends < 0 ? -1 : settle_forward(replay, move, &agreed, may_graft, error);
    }
    move->rewrites = true;
    return text_equal(move->before, agreed.landed) && !agreed.is_transplanted
               ? KEEP
               : obstruct(replay, move, "has moved");
}

static int settle_tag(struct replay *replay, struct ref_move *move)
{
    const struct work *work = replay->work;
    const struct applied_ref *applied = applied_find_ref(&work->applied, move->name);
    const struct git_ref *given = git_refs_find(&work->baseline->refs, move->name);
    const char *expected = given != NULL ? given->id : "";
    move->rewrites = move->before[0] != '\0';
    return text_equal(move->before, applied != NULL ? applied->landed : expected)
               ? KEEP
               : obstruct(replay, move, "has changed");
}

static int read_tips(struct replay *replay, struct error *error)
{
    const char *empty = tree_empty(replay->work->after);
    AUTO_STRINGS struct strings names = {0};
    AUTO_OBJECTS struct objects commits = {0};
    for (size_t index = 0; index < replay->move_count; index++) {
        struct ref_move *move = &replay->moves[index];
        const struct node *base = node_base(move->tip);
        const struct git_ref *real =
            move->name != NULL ? git_refs_find(&replay->real_refs, move->name) : NULL;
        text_copy(move->own_tree, GIT_ID_SIZE, move->tip->own_tree);
        text_copy(move->from_tree, GIT_ID_SIZE, base != NULL ? base->own_tree : empty);
        text_copy(move->before_tree, GIT_ID_SIZE, empty);
        if (real == NULL) {
            continue;
        }
        const struct node *known = graph_find(&replay->graph, real->commit);
        text_copy(move->before, GIT_ID_SIZE, real->id);
        text_copy(move->before_commit, GIT_ID_SIZE, real->commit);
        text_copy(move->before_tree, GIT_ID_SIZE, known != NULL ? known->copy_tree : "");
        if (known == NULL) {
            strings_addf(&names, "%s^{commit}", real->commit);
        }
    }
    if (objects_read(&replay->work->real, &names, &commits, error) < 0) {
        return -1;
    }
    for (size_t index = 0, next = 0; index < replay->move_count; index++) {
        if (replay->moves[index].before_tree[0] == '\0') {
            AUTO_FREE char *tree = object_header(&commits.items[next++], "tree");
            text_copy(replay->moves[index].before_tree, GIT_ID_SIZE,
                      object_id_is_valid(tree) ? tree : empty);
        }
    }
    return 0;
}

int settle_moves(struct replay *replay, bool may_graft, struct error *error)
{
    for (size_t index = 0; index < replay->graph.count; index++) {
        struct node *node = replay->graph.nodes[index];
        node->kind = node->landed[0] != '\0' ? NODE_KNOWN : node->kind;
    }
    if (read_tips(replay, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < replay->move_count; index++) {
        struct ref_move *move = &replay->moves[index];
        int outcome = has_new_commits(move) ? KEEP : DROP;
        if (move_is_tag(move)) {
            outcome = settle_tag(replay, move);
        } else if (move->name != NULL) {
            outcome = settle_branch(replay, move, may_graft, error);
        }
        if (outcome < 0) {
            return -1;
        }
        if (outcome == DROP) {
            moves_drop(replay, index--);
        }
    }
    return 0;
}

/* A commit that the session made empty stays. One that the replay has emptied goes. */
static void pass_over_empty(struct node *node)
{
    if (node->graft != NULL) {
        node->parents[0].node = node->graft;
    }
    size_t count = 0;
    for (size_t index = 0; index < node->parent_count; index++) {
        struct parent parent = node->parents[index];
        bool is_repeat = false;
        parent.node = node_resolve(parent.node);
        for (size_t earlier = 0; earlier < count; earlier++) {
            is_repeat = is_repeat || node->parents[earlier].node == parent.node;
        }
        if (is_repeat) {
            changes_finish(&parent.changes);
        } else {
            node->parents[count++] = parent;
        }
    }
    node->parent_count = count;
    struct node *parent = node_first_parent(node);
    bool was_empty = node->parents[0].changes.count == 0 && node->kind != NODE_FILES &&
                     node->kind != NODE_ENTANGLED;
    if (count == 1 && parent != NULL && !was_empty && text_equal(parent->tree, node->tree)) {
        node->same_as = parent;
    }
}

/* After a merge, the tip must have what was being merged. Otherwise the session gave it up. */
static int find_conclusion(struct replay *replay, struct ref_move *move, struct error *error)
{
    const struct baseline *baseline = replay->work->baseline;
    const struct operation *operation = &baseline->operation;
    const char *name = operation->branch != NULL ? operation->branch : baseline->branch;
    if (operation->name == NULL || replay->work->exported.checkouts[0].unfinished != NULL ||
        move->is_grafted || !text_equal(move->name, name != NULL ? name : "HEAD")) {
        return 0;
    }
    int reached = 1;
    bool is_merge = text_equal(operation->name, "merge");
    for (size_t index = 0; is_merge && index < operation->commits.count && reached > 0; index++) {
        reached = graph_reaches(&replay->graph, move->tip, operation->commits.items[index], error);
    }
    move->concludes = reached > 0;
    return reached;
}

static bool is_idle(const struct ref_move *move)
{
    const struct node *tip = move->tip;
    if (tip->kind == NODE_FILES && node_first_parent(tip) == NULL) {
        return tip->own.count == 0;
    }
    return tip->kind == NODE_KNOWN && move->annotation == NULL &&
           (move->name == NULL || text_equal(tip->landed, move->before));
}

int settle_tips(struct replay *replay, struct error *error)
{
    bool has_graft = false;
    for (size_t index = 0; index < replay->graph.count; index++) {
        struct node *node = replay->graph.nodes[index];
        has_graft = has_graft || node->graft != NULL;
        if (node->kind != NODE_KNOWN) {
            pass_over_empty(node);
        }
    }
    for (size_t index = 0; index < replay->move_count; index++) {
        struct ref_move *move = &replay->moves[index];
        move->tip = node_resolve(move->tip);
        if (is_idle(move)) {
            moves_drop(replay, index--);
            continue;
        }
        /* One branch's graft may have taken the ground from under another. */
        int descends = has_graft && !move->rewrites && move->before[0] != '\0'
                           ? graph_reaches(&replay->graph, move->tip, move->before_commit, error)
                           : 1;
        if (descends < 0 || find_conclusion(replay, move, error) < 0) {
            return -1;
        }
        if (descends == 0) {
            obstruct(replay, move, "has moved");
        }
    }
    return 0;
}
