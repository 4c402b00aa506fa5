#include "agentd/session/apply/protection.h"

#include "agentd/session/apply/pointers.h"
#include "common/base/text.h"

#include <stdlib.h>

enum { MOST_TRIALS = 2000 }; /* Of one known commit as the source of a change. Each runs git. */

/* From a commit to its child, or from a ref's old tip to its new one. */
struct step {
    struct node *parent;     /* NULL for a first commit and for a ref. */
    const struct node *node; /* NULL for a ref. */
    const struct ref_move *move;
    struct changes changes;
};

struct checker {
    const struct replay *top;
    const struct guard *guard;
    struct replay *replay;
    struct step *steps;
    size_t count;
    struct strings sources; /* The known commits that the work builds on, replaces or repeats. */
    size_t trials;
};

static void checker_finish(struct checker *checker)
{
    for (size_t index = 0; index < checker->count; index++) {
        changes_finish(&checker->steps[index].changes);
    }
    free(checker->steps);
    strings_finish(&checker->sources);
}

static int list_steps(struct checker *checker, struct error *error)
{
    const struct replay *replay = checker->replay;
    for (size_t index = replay->graph.count; index-- > 0;) {
        const struct node *node = replay->graph.nodes[index];
        if (node->kind == NODE_KNOWN || node->kind == NODE_CARRIED) {
            strings_add(&checker->sources,
                        node->kind == NODE_KNOWN ? node->landed : node->original);
        }
        for (size_t parent = 0; node->is_live && parent < node->parent_count; parent++) {
            *ARRAY_PUSH(checker->steps, checker->count) =
                (struct step){.parent = node->parents[parent].node, .node = node};
        }
    }
    for (size_t index = 0; index < replay->move_count; index++) {
        if (replay->moves[index].rewrites) {
            ARRAY_PUSH(checker->steps, checker->count)->move = &replay->moves[index];
        }
    }
    AUTO_FREE struct tree_pair *pairs = xcalloc(checker->count + 1, sizeof(*pairs));
    for (size_t index = 0; index < checker->count; index++) {
        struct step *step = &checker->steps[index];
        const char *before =
            step->parent != NULL ? step->parent->tree : tree_empty(replay->work->after);
        pairs[index] =
            step->move != NULL
                ? (struct tree_pair){step->move->before_tree, step->move->tip->tree, &step->changes}
                : (struct tree_pair){before, step->node->tree, &step->changes};
    }
    return work_compare(&replay->work->joint, pairs, checker->count, error);
}

/* Takes out of `open` what merging `source` into `bases` would do just so. */
static int explain(const struct work *work, const char *source, const struct strings *bases,
                   struct changes *open, struct error *error)
{
    AUTO_STRINGS struct strings arguments = {0};
    AUTO_CHANGES struct changes theirs = {0};
    AUTO_CHANGES struct changes rest = {0};
    char base[GIT_ID_SIZE];
    strings_add_vector(&arguments, GIT_ARGUMENTS("merge-base", source));
    strings_add_vector(&arguments, strings_vector(bases));
    AUTO_BUFFER struct buffer found = {0};
    int status = bases->count > 0
                     ? git_try(&work->real, strings_vector(&arguments), NULL, &found, error)
                     : 1;
    if (status != 0 && status != 1) {
        return -1;
    }
    error_clear(error);
    text_copy(base, sizeof(base), status == 0 ? text_trim(found.data) : tree_empty(source));
    if (changes_between(&work->joint, base, source, &theirs, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < open->count; index++) {
        const struct change *change = &open->items[index];
        const struct change *known = changes_find(&theirs, change->path);
        struct version merged;
        if (known == NULL ||
            version_merge(&work->git, work->directory, &known->before, &change->before,
                          &known->after, &merged, &(struct error){0}) != 1 ||
            !version_equal(&merged, &change->after)) {
            changes_add(&rest, change->path, &change->before, &change->after);
        }
    }
    struct changes old = *open;
    *open = rest;
    rest = old;
    return 0;
}

/* Only a commit in the developer's name can hold such a change: see separation.h. */
static bool is_uncommitted(const struct replay *replay, const struct change *change)
{
    const struct change *dirty = changes_find(&replay->dirty, change->path);
    return dirty != NULL && version_equal(&dirty->before, &change->before) &&
           version_equal(&dirty->after, &change->after);
}

static int check_change(const struct checker *checker, const struct change *change,
                        struct error *error)
{
    const struct work *work = checker->replay->work;
    return guard_check(checker->guard, work, change, error) < 0
               ? -1
               : pointers_check(checker->top, work, checker->guard, change, error);
}

static int check_step(struct checker *checker, const struct step *step, struct error *error)
{
    struct replay *replay = checker->replay;
    AUTO_CHANGES struct changes open = {0};
    for (size_t index = 0; index < step->changes.count; index++) {
        const struct change *change = &step->changes.items[index];
        if (check_change(checker, change, &(struct error){0}) < 0 &&
            !is_uncommitted(replay, change)) {
            changes_add(&open, change->path, &change->before, &change->after);
        }
    }
    if (open.count == 0) {
        return 0;
    }
    AUTO_STRINGS struct strings bases = {0};
    if (step->move != NULL) {
        strings_add(&bases, step->move->before_commit);
    } else if (step->parent != NULL) {
        graph_bases(&replay->graph, step->parent, &bases);
    }
    /* Picking a commit again that is already there could undo what the developer did since. */
    if (step->node != NULL && step->node->kind == NODE_CARRIED) {
        int is_old = graph_is_ancestor(&replay->graph, step->node->original, &bases, error);
        if (is_old <= 0) {
            return is_old;
        }
    }
    for (size_t index = 0; index < checker->sources.count && open.count > 0; index++) {
        if (++checker->trials > MOST_TRIALS) {
            break;
        }
        if (explain(replay->work, checker->sources.items[index], &bases, &open, error) < 0) {
            return -1;
        }
    }
    if (open.count == 0) {
        return 0;
    }
    check_change(checker, &open.items[0], error);
    return work_refuse(error);
}

int protection_check(const struct replay *top, struct replay *replay, const struct guard *guard,
                     struct error *error)
{
    CLEANUP(checker_finish) struct checker checker = {.top = top, .guard = guard, .replay = replay};
    if (list_steps(&checker, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < checker.count; index++) {
        if (check_step(&checker, &checker.steps[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}
