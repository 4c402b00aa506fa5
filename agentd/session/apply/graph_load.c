#include "agentd/session/apply/graph_load.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/objects.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>
#include <string.h>

enum { TIPS_LIMIT = 256 << 20 };

/* Adds "COMMIT PARENT..." for each commit that is new, parents first. */
static int list_new(const struct work *work, const struct strings *tips, struct strings *lines,
                    struct error *error)
{
    AUTO_BUFFER struct buffer range = {0};
    AUTO_FREE char *most = xasprintf("-n%d", WORK_MAX_HISTORY + 1);
    AUTO_FREE char *given =
        xasprintf("%s/" STORE_GIT "/%zu/" STORE_GIVEN, workspace_store(work->workspace)->directory,
                  work->baseline->number);
    git_append_list(&range, "", tips, '\n');
    if (file_read(given, TIPS_LIMIT, &range, error) < 0 ||
        git_run_for_list(&work->real,
                         GIT_ARGUMENTS("rev-list", "--parents", "--topo-order", "--reverse", most,
                                       "--ignore-missing", "--stdin", "--not", "--branches",
                                       "--tags", "--remotes", "HEAD", "--"),
                         &range, '\n', lines, error) < 0) {
        return -1;
    }
    if (lines->count > WORK_MAX_HISTORY) {
        error_set(error, "it passes the limit of %d new commits", WORK_MAX_HISTORY);
        return work_refuse(error);
    }
    return 0;
}

static struct node *add_named(struct graph *graph, enum node_kind kind, const char *id)
{
    struct node *node = graph_add(graph, kind, NULL);
    text_copy(node->id, sizeof(node->id), id);
    return node;
}

static void add_nodes(struct graph *graph, const struct strings *lines, const struct strings *tips)
{
    AUTO_STRINGS struct strings fresh = {0};
    AUTO_STRINGS struct strings all = {0};
    strings_add_vector(&all, strings_vector(tips));
    for (size_t index = 0; index < lines->count; index++) {
        const char *line = lines->items[index];
        strings_addf(&fresh, "%.*s", (int)strcspn(line, " "), line);
        strings_split(&all, line, strlen(line), ' ');
    }
    strings_sort(&fresh);
    strings_sort_unique(&all);
    for (size_t index = 0; index < all.count; index++) {
        if (!strings_search(&fresh, all.items[index])) {
            add_named(graph, NODE_KNOWN, all.items[index]);
        }
    }
    for (size_t index = 0; index < lines->count; index++) {
        AUTO_FREE char *id = xstrndup(lines->items[index], strcspn(lines->items[index], " "));
        add_named(graph, NODE_AGENT, id);
    }
    graph_index(graph);
}

/* Release 0.2.0 could give a copy one commit in place of the history. Everything builds on that. */
static struct node *find_stand_in(const struct graph *graph)
{
    const struct record_start *start = &graph->work->baseline->start;
    return text_equal(start->base, start->head) ? NULL : graph_find(graph, start->base);
}

static void link_nodes(struct graph *graph, const struct strings *lines)
{
    for (size_t index = 0; index < lines->count; index++) {
        struct node *node = graph->nodes[graph->count - lines->count + index];
        AUTO_STRINGS struct strings ids = {0};
        strings_split(&ids, lines->items[index], strlen(lines->items[index]), ' ');
        for (size_t parent = 1; parent < ids.count; parent++) {
            node_add_parent(node, graph_find(graph, ids.items[parent]));
        }
        if (node->parent_count == 0) {
            node_add_parent(node, find_stand_in(graph));
        }
    }
}

/* Drops the new commits that no tip reaches. Gives the number of those that are still to land. */
static size_t prune(struct graph *graph, const struct strings *tips)
{
    AUTO_NODES struct nodes wanted = {0};
    for (size_t index = 0; index < tips->count; index++) {
        nodes_add(&wanted, graph_find(graph, tips->items[index]));
    }
    graph_visit(graph, &wanted);
    size_t kept = 0;
    size_t fresh = 0;
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        if (node->kind == NODE_KNOWN || node->visit == graph->visit) {
            graph->nodes[kept++] = node;
            fresh += node->kind == NODE_AGENT && node->landed[0] == '\0' ? 1 : 0;
        } else {
            free(node->parents);
            free(node);
        }
    }
    graph->count = kept;
    graph_index(graph);
    return fresh;
}

static void collapse(struct graph *graph)
{
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        if (node->landed[0] != '\0') {
            continue;
        }
        struct node *parent = node_first_parent(node);
        bool is_fresh = parent != NULL && parent->landed[0] == '\0';
        node->parents[0].node = is_fresh ? node_first_parent(parent) : parent;
        node->parent_count = 1;
    }
    graph->is_collapsed = true;
}

/* A commit that landed before, and that the repository has since lost, is new again. */
static int find_landed(struct graph *graph, struct error *error)
{
    const struct work *work = graph->work;
    AUTO_NODES struct nodes found = {0};
    AUTO_STRINGS struct strings ids = {0};
    AUTO_OBJECTS struct objects objects = {0};
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        const char *landed = node == find_stand_in(graph)
                                 ? work->baseline->start.head
                                 : strings_get_variable(&work->applied.commits, node->id);
        text_copy(node->landed, GIT_ID_SIZE, node->kind == NODE_KNOWN ? node->id : "");
        if (landed != NULL) {
            nodes_add(&found, node);
            strings_add(&ids, landed);
        }
    }
    if (objects_read(&work->real, &ids, &objects, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < found.count; index++) {
        AUTO_FREE char *tree = object_header(&objects.items[index], "tree");
        if (object_id_is_valid(tree)) {
            text_copy(found.items[index]->landed, GIT_ID_SIZE, ids.items[index]);
            text_copy(found.items[index]->tree, GIT_ID_SIZE, tree);
        } else if (found.items[index] == find_stand_in(graph)) {
            return error_set(error, "the repository no longer has commit %s", ids.items[index]);
        }
    }
    return 0;
}

static void mark_files(struct graph *graph)
{
    const struct export_result *exported = &graph->work->exported;
    for (size_t index = 0; index < exported->checkout_count; index++) {
        struct node *node = graph_find(graph, exported->checkouts[index].files);
        if (node != NULL && node->kind == NODE_AGENT) {
            node->kind = NODE_FILES;
            node->checkout = &exported->checkouts[index];
        }
    }
}

static int describe(const struct graph *graph, struct node *node, const struct object *object,
                    struct error *error)
{
    const struct work *work = graph->work;
    AUTO_FREE char *tree = object_header(object, "tree");
    if (!text_equal(object->type, "commit") || !object_id_is_valid(tree)) {
        error_set(error, "it names a commit that it does not hold: %s", node->id);
        return work_refuse(error);
    }
    text_copy(node->copy_tree, GIT_ID_SIZE,
              node->checkout == &work->exported.checkouts[0] ? work->after : tree);
    if (node->kind == NODE_KNOWN) {
        text_copy(node->own_tree, GIT_ID_SIZE, tree);
    }
    if (node->kind == NODE_KNOWN && node->tree[0] == '\0') {
        text_copy(node->tree, GIT_ID_SIZE, tree);
    }
    if (node->kind == NODE_AGENT) {
        AUTO_FREE char *committer = object_header(object, "committer");
        node->is_foreign = !text_starts_with(committer, COMMITS_AGENT);
        node->author = object_header(object, "author");
        node->message = graph->is_collapsed ? NULL : commit_message_clean(object_message(object));
    }
    return 0;
}

static int read_commits(struct graph *graph, struct error *error)
{
    AUTO_STRINGS struct strings ids = {0};
    AUTO_OBJECTS struct objects objects = {0};
    for (size_t index = 0; index < graph->count; index++) {
        strings_add(&ids, graph->nodes[index]->id);
    }
    if (objects_read(&graph->work->git, &ids, &objects, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < graph->count; index++) {
        if (describe(graph, graph->nodes[index], &objects.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int read_changes(struct graph *graph, struct error *error)
{
    AUTO_FREE struct tree_pair *pairs = NULL;
    size_t count = 0;
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        if (node->parent_count > WORK_MAX_PARENTS) {
            error_set(error, "a merge passes the limit of %d parents", WORK_MAX_PARENTS);
            return work_refuse(error);
        }
        for (size_t number = 0; number < node->parent_count; number++) {
            struct parent *parent = &node->parents[number];
            *ARRAY_PUSH(pairs, count) = (struct tree_pair){
                parent->node != NULL ? parent->node->copy_tree : tree_empty(node->copy_tree),
                node->copy_tree, &parent->changes};
        }
    }
    return work_compare(&graph->work->git, pairs, count, error);
}

int graph_load(struct graph *graph, const struct strings *tips, const struct strings *optional,
               struct error *error)
{
    AUTO_STRINGS struct strings all = {0};
    AUTO_STRINGS struct strings lines = {0};
    strings_add_vector(&all, strings_vector(tips));
    strings_add_vector(&all, strings_vector(optional));
    if (list_new(graph->work, &all, &lines, error) < 0) {
        return -1;
    }
    add_nodes(graph, &lines, &all);
    link_nodes(graph, &lines);
    mark_files(graph);
    if (find_landed(graph, error) < 0) {
        return -1;
    }
    if (prune(graph, tips) > WORK_MAX_COMMITS) {
        collapse(graph);
        prune(graph, tips);
    }
    return read_commits(graph, error) < 0 ? -1 : read_changes(graph, error);
}
