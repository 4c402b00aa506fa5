#include "agentd/session/apply/graph.h"

#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <stdlib.h>
#include <string.h>

void nodes_add(struct nodes *nodes, struct node *node)
{
    *ARRAY_PUSH(nodes->items, nodes->count) = node;
}

void nodes_finish(struct nodes *nodes)
{
    free(nodes->items);
    *nodes = (struct nodes){0};
}

static int compare_nodes(const void *left, const void *right)
{
    return strcmp((*(struct node *const *)left)->id, (*(struct node *const *)right)->id);
}

static int compare_id(const void *id, const void *node)
{
    return strcmp(id, (*(struct node *const *)node)->id);
}

struct node *graph_find(const struct graph *graph, const char *id)
{
    struct node **found =
        graph->id_count > 0 && id[0] != '\0'
            ? bsearch(id, graph->by_id, graph->id_count, sizeof(struct node *), compare_id)
            : NULL;
    return found != NULL ? *found : NULL;
}

void graph_index(struct graph *graph)
{
    free(graph->by_id);
    graph->id_count = graph->count;
    graph->by_id = xcalloc(graph->count + 1, sizeof(struct node *));
    for (size_t index = 0; index < graph->count; index++) {
        graph->by_id[index] = graph->nodes[index];
    }
    qsort(graph->by_id, graph->count, sizeof(struct node *), compare_nodes);
}

struct node *graph_add(struct graph *graph, enum node_kind kind, const struct node *before)
{
    struct node *node = xmalloc(sizeof(*node));
    node->kind = kind;
    *ARRAY_PUSH(graph->nodes, graph->count) = node;
    for (size_t place = graph->count - 1; before != NULL && place > 0; place--) {
        graph->nodes[place] = graph->nodes[place - 1];
        graph->nodes[place - 1] = node;
        before = graph->nodes[place] == before ? NULL : before;
    }
    return node;
}

void node_add_parent(struct node *node, struct node *parent)
{
    ARRAY_PUSH(node->parents, node->parent_count)->node = parent;
}

void graph_visit(struct graph *graph, const struct nodes *tips)
{
    graph->visit++;
    for (size_t index = 0; index < tips->count; index++) {
        tips->items[index]->visit = graph->visit;
    }
    for (size_t index = graph->count; index-- > 0;) {
        const struct node *node = graph->nodes[index];
        bool is_reached = node->visit == graph->visit && node->kind != NODE_KNOWN;
        for (size_t parent = 0; is_reached && parent < node->parent_count; parent++) {
            if (node->parents[parent].node != NULL) {
                node->parents[parent].node->visit = graph->visit;
            }
        }
    }
}

void graph_walk(struct graph *graph, struct node *tip, struct nodes *found)
{
    size_t next = found->count;
    tip->visit = ++graph->visit;
    for (nodes_add(found, tip); next < found->count; next++) {
        const struct node *node = found->items[next];
        for (size_t index = 0; node->kind != NODE_KNOWN && index < node->parent_count; index++) {
            struct node *parent = node->parents[index].node;
            if (parent != NULL && parent->visit != graph->visit) {
                parent->visit = graph->visit;
                nodes_add(found, parent);
            }
        }
    }
}

void graph_bases(struct graph *graph, struct node *tip, struct strings *ids)
{
    AUTO_NODES struct nodes found = {0};
    graph_walk(graph, tip, &found);
    for (size_t index = 0; index < found.count; index++) {
        if (found.items[index]->kind == NODE_KNOWN) {
            strings_add(ids, found.items[index]->landed);
        }
    }
}

int graph_is_ancestor(const struct graph *graph, const char *id, const struct strings *tips,
                      struct error *error)
{
    if (tips->count == 0 || strings_contain(tips, id)) {
        return tips->count > 0;
    }
    AUTO_BUFFER struct buffer range = {0};
    AUTO_BUFFER struct buffer beyond = {0};
    buffer_printf(&range, "%s\n", id);
    git_append_list(&range, "^", tips, '\n');
    return git_run(&graph->work->real, GIT_ARGUMENTS("rev-list", "-n1", "--stdin"), &range, &beyond,
                   error) < 0
               ? -1
               : beyond.length == 0;
}

int graph_reaches(struct graph *graph, struct node *tip, const char *id, struct error *error)
{
    AUTO_STRINGS struct strings bases = {0};
    graph_bases(graph, tip, &bases);
    return graph_is_ancestor(graph, id, &bases, error);
}

void graph_finish(struct graph *graph)
{
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        for (size_t parent = 0; parent < node->parent_count; parent++) {
            changes_finish(&node->parents[parent].changes);
        }
        free(node->parents);
        free(node->message);
        free(node->author);
        changes_finish(&node->own);
        changes_finish(&node->held);
        changes_finish(&node->offset);
        strings_finish(&node->renames);
        free(node);
    }
    free(graph->nodes);
    free(graph->by_id);
    *graph = (struct graph){0};
}

struct node *node_first_parent(const struct node *node)
{
    return node->parent_count > 0 ? node->parents[0].node : NULL;
}

struct node *node_base(struct node *node)
{
    while (node != NULL && node->kind != NODE_KNOWN) {
        node = node_first_parent(node);
    }
    return node;
}

struct node *node_resolve(struct node *node)
{
    while (node != NULL && node->same_as != NULL) {
        node = node->same_as;
    }
    return node;
}

bool node_inherits(const struct node *node, const char *path)
{
    for (size_t index = 1; index < node->parent_count; index++) {
        if (changes_find(&node->parents[index].changes, path) == NULL) {
            return true;
        }
    }
    return false;
}

void node_mark(const struct graph *graph, const struct node *node, char mark[GIT_ID_SIZE])
{
    AUTO_FREE char *name = xasprintf("%s %s %s", node->kind == NODE_FILES ? "" : node->id,
                                     node->tree, graph->work->prefix);
    sha256_hex(name, strlen(name), mark);
    mark[strlen(node->tree)] = '\0';
}
