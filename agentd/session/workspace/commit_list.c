#include "agentd/session/workspace/commit_list.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_RUN = 16, GROWTH = 16, SHORTEST_SIDE_RUN = 128, MOST_SIDE_RUNS = 12 };

#define OUTSIDE ((size_t)-1)

struct node {
    const char *line;
    size_t place; /* In the list. */
};

struct graph {
    const struct strings *commits;
    struct node *by_id;
    size_t digits;
};

#define AUTO_GRAPH CLEANUP(graph_finish)

static void graph_finish(struct graph *graph)
{
    free(graph->by_id);
}

static int compare_nodes(const void *left, const void *right)
{
    const char *first = ((const struct node *)left)->line;
    const char *second = ((const struct node *)right)->line;
    for (; *first == *second && *first > ' '; first++) {
        second++;
    }
    return *first > ' ' ? *first - *second : 0;
}

static struct graph graph_of(const struct strings *commits)
{
    struct graph graph = {commits, xcalloc(commits->count + 1, sizeof(struct node)), 0};
    for (size_t place = 0; place < commits->count; place++) {
        graph.by_id[place] = (struct node){commits->items[place], place};
    }
    qsort(graph.by_id, commits->count, sizeof(struct node), compare_nodes);
    graph.digits = commits->count > 0 ? strcspn(commits->items[0], " ") : 0;
    return graph;
}

static size_t place_of(const struct graph *graph, const char *id)
{
    const struct node *found = bsearch(&(struct node){.line = id}, graph->by_id,
                                       graph->commits->count, sizeof(*found), compare_nodes);
    return found != NULL ? found->place : OUTSIDE;
}

/* Where a commit's parent of this number is spelt in its line, or NULL if it has no such parent. */
static const char *parent_of(const struct graph *graph, size_t place, size_t number)
{
    const char *line = graph->commits->items[place];
    size_t start = (number + 2) * (graph->digits + 1);
    return strnlen(line, start + graph->digits) == start + graph->digits ? line + start : NULL;
}

void commit_list_find_edges(const struct strings *commits, struct strings *tips,
                            struct strings *parents)
{
    AUTO_GRAPH struct graph graph = graph_of(commits);
    AUTO_FREE bool *has_child = xcalloc(commits->count + 1, sizeof(bool));
    for (size_t place = 0; place < commits->count; place++) {
        if (!has_child[place]) {
            strings_addf(tips, "%.*s", (int)graph.digits, commits->items[place]);
        }
        const char *parent = NULL;
        for (size_t number = 0; (parent = parent_of(&graph, place, number)) != NULL; number++) {
            size_t found = place_of(&graph, parent);
            if (found == OUTSIDE) {
                strings_addf(parents, "%.*s", (int)graph.digits, parent);
            } else {
                has_child[found] = true;
            }
        }
    }
    strings_sort_unique(tips);
    strings_sort_unique(parents);
}

static void mark_ancestors(const struct graph *graph, bool *marks)
{
    for (size_t place = 0; place < graph->commits->count; place++) {
        const char *parent = NULL;
        for (size_t number = 0; marks[place] && (parent = parent_of(graph, place, number)) != NULL;
             number++) {
            size_t found = place_of(graph, parent);
            if (found != OUTSIDE) {
                marks[found] = true;
            }
        }
    }
}

void commit_list_keep_reached(const struct strings *commits, const struct strings *tips,
                              struct strings *kept)
{
    AUTO_GRAPH struct graph graph = graph_of(commits);
    AUTO_FREE bool *reached = xcalloc(commits->count + 1, sizeof(bool));
    for (size_t index = 0; index < tips->count; index++) {
        size_t found = place_of(&graph, tips->items[index]);
        if (found != OUTSIDE) {
            reached[found] = true;
        }
    }
    mark_ancestors(&graph, reached);
    for (size_t place = 0; place < commits->count; place++) {
        if (reached[place]) {
            strings_add(kept, commits->items[place]);
        }
    }
}

static size_t find_deepest(const struct graph *graph)
{
    size_t count = graph->commits->count;
    AUTO_FREE size_t *depths = xcalloc(count + 1, sizeof(size_t));
    size_t deepest = count;
    for (size_t place = count; place-- > 0;) {
        const char *parent = NULL;
        for (size_t number = 0; (parent = parent_of(graph, place, number)) != NULL; number++) {
            size_t found = place_of(graph, parent);
            if (found != OUTSIDE && depths[found] >= depths[place]) {
                depths[place] = depths[found] + 1;
            }
        }
        deepest = depths[place] >= depths[deepest] ? place : deepest;
    }
    return deepest;
}

/* Returns how many commits are on side branches. */
static size_t move_sides_first(struct strings *commits)
{
    AUTO_GRAPH struct graph graph = graph_of(commits);
    AUTO_FREE bool *on_trunk = xcalloc(commits->count + 1, sizeof(bool));
    AUTO_FREE char **trunk = xcalloc(commits->count + 1, sizeof(char *));
    on_trunk[find_deepest(&graph)] = true;
    mark_ancestors(&graph, on_trunk);
    size_t sides = 0;
    for (size_t place = 0; place < commits->count; place++) {
        if (on_trunk[place]) {
            trunk[place - sides] = commits->items[place];
        } else {
            commits->items[sides++] = commits->items[place];
        }
    }
    memcpy(commits->items + sides, trunk, (commits->count - sides) * sizeof(char *));
    return sides;
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

size_t commit_list_cut(struct strings *commits, size_t **lengths)
{
    size_t sides = commits->count > FIRST_RUN ? move_sides_first(commits) : 0;
    size_t side_run = least(SHORTEST_SIDE_RUN + sides / MOST_SIDE_RUNS, COMMIT_LIST_LONGEST_RUN);
    size_t trunk_run = FIRST_RUN;
    size_t *runs = NULL;
    size_t count = 0;
    for (size_t place = 0; place < commits->count; place += runs[count - 1]) {
        size_t length = least(side_run, sides - least(sides, place));
        if (length == 0) {
            /* A delta across a cut must be stored whole, so no cut is made for a short rest. */
            size_t rest = commits->count - place;
            length = rest < 2 * trunk_run ? rest : trunk_run;
            trunk_run = least(trunk_run * GROWTH, COMMIT_LIST_LONGEST_RUN);
        }
        *ARRAY_PUSH(runs, count) = length;
    }
    *lengths = runs;
    return count;
}
