/* The commits of one repository's work, and the known commits that they build on. */
#pragma once

#include "agentd/session/apply/work.h"

enum node_kind {
    NODE_KNOWN,     /* The real repository has it, or the copy was given it. */
    NODE_AGENT,     /* The session's own. */
    NODE_FILES,     /* What the session left uncommitted. */
    NODE_CARRIED,   /* It makes the same change as a known commit, and keeps that author. */
    NODE_DEVELOPER, /* It holds nothing but work that the developer had not committed. */
    NODE_ENTANGLED, /* The same, added because its child rewrites those lines. */
};

struct parent {
    struct node *node;      /* NULL for a first commit, which changes the empty tree. */
    struct changes changes; /* From that parent to the child, in the copy. */
};

struct node {
    enum node_kind kind;
    char id[GIT_ID_SIZE];     /* In the copy; "" for one that the replay adds. */
    char landed[GIT_ID_SIZE]; /* In the real repository; "" until it is signed. */
    struct parent *parents;   /* At least one, but for a known commit. */
    size_t parent_count;
    char *message;              /* Clean. NULL for NODE_FILES. */
    char *author;               /* With its date. Only a claim, until authors_match has run. */
    bool is_foreign;            /* It says that someone else than the agent committed it. */
    bool lost_author;           /* It claimed another author, and could not prove it. */
    char original[GIT_ID_SIZE]; /* For NODE_CARRIED. */
    const struct export_checkout *checkout; /* For NODE_FILES. */

    /* A replay takes each tree through three stages. */
    char copy_tree[GIT_ID_SIZE];
    char own_tree[GIT_ID_SIZE];  /* Without the developer's uncommitted work: see separation.h. */
    char tree[GIT_ID_SIZE];      /* On the commits that the repository has now: see transplant.h. */
    char from_tree[GIT_ID_SIZE]; /* The own tree of its first parent in the copy. */
    struct changes own;          /* From there to its own tree. */
    struct changes held;         /* The developer's work that it or an ancestor commits for them. */
    struct node *graft;          /* The known commit that replaces its first parent, or NULL. */
    struct node *anchor;         /* The ancestor whose `offset` holds for it too. */
    struct changes offset;       /* In an anchor: from its own tree to its tree. */
    struct strings renames;      /* Among those: each old path, then its new one. Read on need. */

    struct node *same_as; /* It came out empty or was squashed, and this one stands for it. */
    bool is_live;         /* It lands. */
    bool is_marked;       /* The repository above points at it: see node_mark. */
    size_t number;        /* Among all the commits that land. */
    unsigned visit;
};

/* `{0}` but for `work` is empty. */
struct graph {
    struct work *work;
    struct node **nodes; /* Parents come first. */
    size_t count;
    struct node **by_id;
    size_t id_count;
    unsigned visit;
    bool is_collapsed; /* There were too many commits, so each tip became one. */
};

/* A list that does not own its nodes. */
struct nodes {
    struct node **items;
    size_t count;
};

#define AUTO_NODES CLEANUP(nodes_finish)

void nodes_add(struct nodes *nodes, struct node *node);
void nodes_finish(struct nodes *nodes);

/* The node that has this id in the copy, or NULL. */
struct node *graph_find(const struct graph *graph, const char *id);

/* Makes graph_find see all the nodes that have been added. */
void graph_index(struct graph *graph);

/* Adds a node just before another, or with NULL at the end. */
NEVER_NULL struct node *graph_add(struct graph *graph, enum node_kind kind,
                                  const struct node *before);
void node_add_parent(struct node *node, struct node *parent);

/* Gives these nodes and their ancestors the graph's new `visit`. */
void graph_visit(struct graph *graph, const struct nodes *tips);

/* Adds the node and its ancestors, in no order. */
void graph_walk(struct graph *graph, struct node *tip, struct nodes *found);

/* Adds the real ids of the known commits among those. */
void graph_bases(struct graph *graph, struct node *tip, struct strings *ids);

/* Returns 1 if a commit of the real repository is among these, or an ancestor of one; or 0. */
int graph_is_ancestor(const struct graph *graph, const char *id, const struct strings *tips,
                      struct error *error);

/* The same for a node and its ancestors. */
int graph_reaches(struct graph *graph, struct node *tip, const char *id, struct error *error);

void graph_finish(struct graph *graph);

/* NULL for a first commit. */
struct node *node_first_parent(const struct node *node);

/* Follows first parents to a known commit. NULL if they end without one. */
struct node *node_base(struct node *node);

/* Follows `same_as`. */
struct node *node_resolve(struct node *node);

/* Whether, in the copy, a merge has a path just as one of its later parents does. */
bool node_inherits(const struct node *node, const char *path);

/* What stands for its id in a tree until it is signed. See tree_links.h. */
void node_mark(const struct graph *graph, const struct node *node, char mark[GIT_ID_SIZE]);
