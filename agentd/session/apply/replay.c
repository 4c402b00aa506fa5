#include "agentd/session/apply/replay.h"

#include "agentd/session/apply/authors.h"
#include "agentd/session/apply/guard.h"
#include "agentd/session/apply/moves.h"
#include "agentd/session/apply/ref_names.h"
#include "agentd/session/apply/separation.h"
#include "agentd/session/apply/settle.h"
#include "agentd/session/apply/transplant.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>

static void mark_live(struct replay *replay)
{
    struct graph *graph = &replay->graph;
    AUTO_NODES struct nodes tips = {0};
    for (size_t index = 0; index < replay->move_count; index++) {
        nodes_add(&tips, replay->moves[index].tip);
    }
    graph_visit(graph, &tips);
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        node->is_live = node->visit == graph->visit && node->kind != NODE_KNOWN;
        if (node->is_live && node->kind == NODE_ENTANGLED) {
            replay_obstruct(replay, "the session changed lines that you had not committed");
        }
    }
}

/* Returns 0 if the work conflicts with commits that the developer has made since, and else 1. */
static int replay_one(const struct replay *top, struct replay *replay, const struct guard *guard,
                      bool may_graft, struct error *error)
{
    replay->graph.work = replay->work;
    if (moves_find(replay, error) < 0 || authors_match(&replay->graph, error) < 0 ||
        separation_run(top, replay, guard, error) < 0 ||
        settle_moves(replay, may_graft, error) < 0 || transplant_run(replay, guard, error) < 0) {
        return -1;
    }
    if (may_graft && replay->obstacle != NULL) {
        return 0;
    }
    if (settle_tips(replay, error) < 0) {
        return -1;
    }
    mark_live(replay);
    return 1;
}

static int replay_all(struct work *work, const struct guard *guard, bool may_graft,
                      struct replay *replay, struct error *error)
{
    replay->work = work;
    replay->nested_count = work->nested_count;
    replay->nested = xcalloc(work->nested_count + 1, sizeof(*replay->nested));
    for (size_t index = 0; index < work->nested_count; index++) {
        replay->nested[index].work = &work->nested[work->nested_count - 1 - index];
    }
    size_t number = 0;
    REPLAY_FOR (part, replay) {
        int outcome = replay_one(replay, part, guard, may_graft, error);
        if (outcome <= 0) {
            return outcome;
        }
        for (size_t index = 0; index < part->graph.count; index++) {
            part->graph.nodes[index]->number = number;
            number += part->graph.nodes[index]->is_live ? 1 : 0;
        }
    }
    return 1;
}

int replay_work(struct work *work, const struct policy *policy, struct replay *replay,
                struct error *error)
{
    AUTO_GUARD struct guard *guard = guard_create(work, policy);
    int outcome = replay_all(work, guard, true, replay, error);
    if (outcome != 0) {
        return outcome < 0 ? -1 : 0;
    }
    /* It stays at a ref, so it is given as the session made it, for the developer to merge. */
    char *obstacle = xstrdup(replay_obstacle(replay));
    replay_finish(replay);
    replay->obstacle = obstacle;
    return replay_all(work, guard, false, replay, error) < 0 ? -1 : 0;
}

struct replay *replay_next(const struct replay *top, const struct replay *part)
{
    if (part == top || top->work == NULL) {
        return NULL;
    }
    size_t index = part != NULL ? (size_t)(part - top->nested) + 1 : 0;
    return index < top->nested_count ? &top->nested[index] : (struct replay *)top;
}

size_t replay_count_moves(const struct replay *replay)
{
    size_t count = 0;
    REPLAY_FOR (part, replay) {
        count += part->move_count;
    }
    return count;
}

static void add_paths(const struct work *work, const struct strings *paths, struct strings *whole)
{
    for (size_t index = 0; index < paths->count; index++) {
        AUTO_FREE char *path = path_join(work->prefix, paths->items[index]);
        strings_add(whole, path);
    }
}

void replay_list_shared(const struct replay *replay, struct strings *overlap,
                        struct strings *taken_back)
{
    REPLAY_FOR (part, replay) {
        add_paths(part->work, &part->overlap, overlap);
        add_paths(part->work, &part->taken_back, taken_back);
    }
}

const char *replay_obstacle(const struct replay *replay)
{
    const char *obstacle = replay->obstacle;
    for (size_t index = 0; index < replay->nested_count && obstacle == NULL; index++) {
        obstacle = replay->nested[index].obstacle;
    }
    return obstacle;
}

struct ref_move *replay_main_move(const struct replay *replay)
{
    for (size_t index = 0; index < replay->move_count; index++) {
        if (replay->moves[index].is_checked_out) {
            return &replay->moves[index];
        }
    }
    return replay->move_count > 0 ? replay->moves : NULL;
}

char *replay_name_move(const struct replay *replay, const struct ref_move *move)
{
    const char *prefix = replay->work->prefix;
    const char *name = move->name != NULL ? move->name : "a detached HEAD";
    AUTO_FREE char *text = xasprintf("%s%s%s%s", text_starts_with(name, REF_TAGS) ? "the tag " : "",
                                     ref_name_short(name) != NULL ? ref_name_short(name) : name,
                                     prefix[0] != '\0' ? " in " : "", prefix);
    return text_safe(text);
}

void replay_obstruct(struct replay *replay, const char *format, ...)
{
    if (replay->obstacle == NULL) {
        va_list arguments;
        va_start(arguments, format);
        AUTO_FREE char *text = xvasprintf(format, arguments);
        va_end(arguments);
        replay->obstacle = text_safe(text);
    }
}

void replay_finish(struct replay *replay)
{
    for (size_t index = 0; index < replay->nested_count; index++) {
        replay_finish(&replay->nested[index]);
    }
    for (size_t index = 0; index < replay->move_count; index++) {
        move_finish(&replay->moves[index]);
    }
    free(replay->nested);
    free(replay->moves);
    free(replay->real_branch);
    free(replay->obstacle);
    free(replay->message);
    graph_finish(&replay->graph);
    git_refs_finish(&replay->real_refs);
    changes_finish(&replay->dirty);
    changes_finish(&replay->staged);
    strings_finish(&replay->overlap);
    strings_finish(&replay->taken_back);
    strings_finish(&replay->followed);
    *replay = (struct replay){0};
}
