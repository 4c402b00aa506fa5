#include "agentd/session/apply/commits.h"

#include "agentd/session/apply/objects.h"
#include "agentd/session/apply/ref_names.h"
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/change_id.h"
#include "common/history/tree_links.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SQUASHED_MESSAGE_BYTES = 1 << 20 }; /* No further message is added after this many. */

int commits_name_change(const struct work *work, const char *before, const char *after,
                        cJSON *object, struct error *error)
{
    AUTO_GIT struct git git = {0};
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_BUFFER struct buffer line = {0};
    work_open_for_diffs(work, &git);
    if (work->real_objects != NULL) {
        git_borrow_objects(&git, work->real_objects);
    }
    if (git_run(&git, GIT_ARGUMENTS(WORK_DIFF, "-p", "--full-index", "--no-renames", before, after),
                NULL, &patch, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("patch-id", "--stable"), &patch, &line, error) < 0) {
        return -1;
    }
    buffer_truncate(&line, strcspn(buffer_text(&line), " "));
    json_set_string(object, "patch_id", line.length > 0 ? line.data : NULL);

    buffer_truncate(&patch, 0);
    if (git_run(&git, GIT_ARGUMENTS(WORK_DIFF, CHANGE_ID_DIFF_OPTIONS, before, after), NULL, &patch,
                error) < 0) {
        return -1;
    }
    char id[SHA256_HEX_SIZE];
    change_id_of(buffer_text(&patch), patch.length, id);
    json_set_string(object, "change_id", patch.length > 0 ? id : NULL);
    return 0;
}

static cJSON *refer_to(const struct node *node)
{
    return memory_required(node->kind == NODE_KNOWN ? cJSON_CreateString(node->landed)
                                                    : cJSON_CreateNumber((double)node->number));
}

static cJSON *describe_commit(const struct replay *part, const struct node *node)
{
    cJSON *entry = json_object();
    cJSON *parents = json_set(entry, "parents", json_array());
    for (size_t index = 0; index < node->parent_count; index++) {
        if (node->parents[index].node != NULL) {
            json_push(parents, refer_to(node->parents[index].node));
        }
    }
    if (node->author != NULL) {
        json_set_string(entry, "author", node->author);
    }
    if (node->is_marked) {
        char mark[GIT_ID_SIZE];
        node_mark(&part->graph, node, mark);
        json_set_string(entry, "mark", mark);
    }
    return entry;
}

cJSON *commits_describe_move(const struct replay *part, const struct ref_move *move)
{
    cJSON *entry = json_object();
    json_set_string(entry, "repository", part->work->prefix);
    json_set_string(entry, "name", move->name);
    json_set_string(entry, "old", move->before[0] != '\0' ? move->before : NULL);
    json_set_bool(entry, "rewrites", move->rewrites);
    return entry;
}

cJSON *commits_describe(const struct replay *replay)
{
    cJSON *binds = json_object();
    const struct ref_move *main = replay_main_move(replay);
    const struct node *base = main != NULL ? node_base(main->tip) : NULL;
    json_set_string(binds, "parent", base != NULL ? base->landed : NULL);
    cJSON *trees = json_set(binds, "trees", json_array());
    cJSON *commits = json_set(binds, "commits", json_array());
    cJSON *refs = json_set(binds, "refs", json_array());
    REPLAY_FOR (part, replay) {
        for (size_t index = 0; index < part->graph.count; index++) {
            const struct node *node = part->graph.nodes[index];
            if (node->is_live) {
                json_push_string(trees, node->tree);
                json_push(commits, describe_commit(part, node));
            }
        }
        for (size_t index = 0; index < part->move_count; index++) {
            json_set(json_push(refs, commits_describe_move(part, &part->moves[index])), "new",
                     refer_to(part->moves[index].tip));
        }
    }
    return binds;
}

struct writer {
    const struct replay *top;
    struct recorder_link *link;
    struct tree_links links;
    cJSON *made;
};

static void writer_finish(struct writer *writer)
{
    tree_links_finish(&writer->links);
}

static bool is_plain(const struct node *node)
{
    return node != NULL && node->is_live && node->author == NULL && node->parent_count == 1;
}

/* A commit goes into its child only if nothing else needs it. */
static void squash(struct replay *part)
{
    const struct graph *graph = &part->graph;
    size_t first = graph->count > 0 ? graph->nodes[0]->number : 0;
    AUTO_FREE size_t *uses = xcalloc(graph->count + 1, sizeof(*uses));
    for (size_t index = 0; index < part->move_count; index++) {
        uses[part->moves[index].tip->number - first] += part->moves[index].tip->is_live;
    }
    for (size_t index = 0; index < graph->count; index++) {
        const struct node *node = graph->nodes[index];
        for (size_t number = 0; node->is_live && number < node->parent_count; number++) {
            const struct node *parent = node->parents[number].node;
            if (parent != NULL && parent->is_live) {
                uses[parent->number - first]++;
            }
        }
    }
    for (size_t index = 0; index < graph->count; index++) {
        struct node *node = graph->nodes[index];
        struct node *parent = node_first_parent(node);
        if (is_plain(node) && is_plain(parent) && !parent->is_marked &&
            uses[parent->number - first] == 1) {
            parent->same_as = node;
        }
    }
}

/* The messages of the node and of those squashed into it. Gives the parent that they have. */
static const struct node *compose_message(const struct writer *writer, struct node *node,
                                          struct buffer *out)
{
    AUTO_NODES struct nodes run = {0};
    do {
        nodes_add(&run, node);
        node = node_first_parent(node);
    } while (node != NULL && node->same_as != NULL);
    for (size_t index = run.count; index-- > 0 && out->length < SQUASHED_MESSAGE_BYTES;) {
        const char *message = run.items[index]->message;
        message = message != NULL ? message : writer->top->message;
        if (message != NULL) {
            buffer_printf(out, "%s%s", out->length > 0 ? "\n\n" : "", message);
        } else if (out->length == 0) {
            buffer_printf(out, "Changes from session %s", writer->top->work->record->session);
        }
    }
    return node;
}

/* Names the trees that may hold a mark, deepest first. */
static void name_holders(const struct writer *writer, const struct work *work, const char *tree,
                         struct strings *names)
{
    AUTO_STRINGS struct strings holders = {0};
    for (size_t index = 0; writer->links.commits.count > 0 && index < writer->top->nested_count;
         index++) {
        const char *whole = writer->top->nested[index].work->prefix;
        if (work->prefix[0] != '\0' && !path_is_within(whole, work->prefix)) {
            continue;
        }
        const char *path = work->prefix[0] != '\0' ? path_below(whole, work->prefix) : whole;
        strings_addf(&holders, "%s:", tree);
        for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
            strings_addf(&holders, "%s:%.*s", tree, (int)(end - path), path);
        }
    }
    strings_sort_unique(&holders);
    for (size_t index = holders.count; index-- > 0;) {
        strings_add(names, holders.items[index]);
    }
}

/* Does to the node's tree what the recorder will do, and adds the trees that it needs for that. */
static int resolve_marks(struct writer *writer, const struct work *work, struct node *node,
                         struct strings *encoded, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_OBJECTS struct objects trees = {0};
    name_holders(writer, work, node->tree, &names);
    strings_finish(&writer->links.trees);
    if (objects_read(&work->joint, &names, &trees, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < trees.count; index++) {
        const struct buffer *bytes = &trees.items[index].bytes;
        AUTO_BUFFER struct buffer rewritten = {0};
        if (!text_equal(trees.items[index].type, "tree")) {
            continue;
        }
        if (tree_links_rewrite(&writer->links, bytes, strlen(node->tree), &rewritten, error) < 0 ||
            object_write(&work->git, "tree", &rewritten, (char[GIT_ID_SIZE]){0}, error) < 0) {
            return -1;
        }
        AUTO_FREE char *text = base64_encode(buffer_text(bytes), bytes->length, BASE64_STANDARD);
        strings_add(encoded, text);
    }
    AUTO_FREE char *tree = xstrdup(tree_links_find(&writer->links, node->tree));
    text_copy(node->tree, GIT_ID_SIZE, tree);
    return 0;
}

static int write_commit(struct writer *writer, const struct replay *part, struct node *node,
                        struct error *error)
{
    const struct work *work = part->work;
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer object = {0};
    AUTO_STRINGS struct strings trees = {0};
    AUTO_FREE char *id = NULL;
    char mark[GIT_ID_SIZE];
    node_mark(&part->graph, node, mark);
    const struct node *parent = compose_message(writer, node, &message);
    if (resolve_marks(writer, work, node, &trees, error) < 0 ||
        recorder_link_sign(writer->link, node->number, message.data, &trees, &object, &id, error) <
            0 ||
        object_write(&work->git, "commit", &object, node->landed, error) < 0) {
        return -1;
    }
    if (!text_equal(node->landed, id)) {
        return error_set(error, "git stored commit %s as %s", id, node->landed);
    }
    if (node->is_marked) {
        strings_set_value(&writer->links.commits, mark, id);
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(object.data, object.length, digest);
    cJSON *entry = json_push(writer->made, json_object());
    json_set_string(entry, "id", id);
    json_set_string(entry, "sha256", digest);
    /* A merge makes no one change, so only its id can name it. */
    const char *before = parent != NULL ? parent->tree : tree_empty(id);
    return commits_name_change(work, node->parent_count > 1 ? node->tree : before, node->tree,
                               entry, error);
}

static int write_tip(const struct work *work, struct ref_move *move, struct error *error)
{
    text_copy(move->after, GIT_ID_SIZE, move->tip->landed);
    if (move->annotation == NULL) {
        return 0;
    }
    AUTO_BUFFER struct buffer tag = {0};
    buffer_printf(
        &tag, "object %s\ntype commit\ntag %s\ntagger " COMMITS_AGENT " %" PRId64 " +0000\n\n%s\n",
        move->tip->landed, ref_name_short(move->name), clock_now_ms() / 1000, move->annotation);
    return object_write(&work->git, "tag", &tag, move->after, error);
}

/*
 * An audit takes each commit for the start of the next in the list. Where that is not so, "next"
 * names a child, or is null for the tip of a ref. `entry` is the repository's first.
 */
static void link_entries(const struct replay *part, cJSON *entry)
{
    const struct graph *graph = &part->graph;
    size_t first = graph->count > 0 ? graph->nodes[0]->number : 0;
    AUTO_FREE const char **children = xcalloc(graph->count + 1, sizeof(*children));
    for (size_t index = graph->count; index-- > 0;) {
        struct node *node = graph->nodes[index];
        for (size_t number = 0; node->is_live && number < node->parent_count; number++) {
            const struct node *parent = node->parents[number].node;
            if (parent != NULL && parent->is_live) {
                children[parent->number - first] = node_resolve(node)->landed;
            }
        }
    }
    for (size_t index = 0; index < part->move_count; index++) {
        if (part->moves[index].tip->is_live) {
            children[part->moves[index].tip->number - first] = NULL;
        }
    }
    for (size_t index = 0; index < graph->count; index++) {
        const struct node *node = graph->nodes[index];
        if (node->is_live && node->same_as == NULL) {
            const char *child = children[node->number - first];
            if (child == NULL || !text_equal(child, json_string(entry->next, "id"))) {
                json_set_string(entry, "next", child);
            }
            entry = entry->next;
        }
    }
}

int commits_write(const struct replay *replay, struct recorder_link *link, bool squashes,
                  cJSON *made, struct error *error)
{
    CLEANUP(writer_finish) struct writer writer = {.top = replay, .link = link, .made = made};
    REPLAY_FOR (part, replay) {
        int earlier = cJSON_GetArraySize(made);
        if (squashes) {
            squash(part);
        }
        for (size_t index = 0; index < part->graph.count; index++) {
            struct node *node = part->graph.nodes[index];
            if (node->is_live && node->same_as == NULL &&
                write_commit(&writer, part, node, error) < 0) {
                return -1;
            }
        }
        link_entries(part, cJSON_GetArrayItem(made, earlier));
        for (size_t index = 0; index < part->move_count; index++) {
            if (write_tip(part->work, &part->moves[index], error) < 0) {
                return -1;
            }
        }
    }
    return 0;
}
